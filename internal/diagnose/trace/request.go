package trace

import (
	"net/netip"
	"time"
)

// Request says what to trace.
type Request struct {
	To   netip.Addr
	Port uint16 // of TCP; 0 asks about the address as a whole
	// Pod is the pod of this node to trace as, written NAMESPACE/NAME. It may be empty.
	Pod string
	// PodAddress is an address of Pod, if the caller knows one from the API server.
	PodAddress netip.Addr
	Wait       time.Duration // for the answer to each packet
}
