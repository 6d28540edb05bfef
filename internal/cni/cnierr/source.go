package cnierr

import "fmt"

// IPAMError marks an error as coming from the network's IPAM plugin, and not
// from the plugin that called it. It adds nothing to the message.
type IPAMError struct{ Err error }

func (e IPAMError) Error() string { return e.Err.Error() }
func (e IPAMError) Unwrap() error { return e.Err }

// PeerError is a mistake in one entry of a list of peers.
type PeerError struct {
	Name  string
	Index int
	Err   error // its message starts with the entry's key
}

func (e PeerError) Error() string {
	return fmt.Sprintf("peer %.253q: peers[%d].%v", e.Name, e.Index, e.Err)
}

func (e PeerError) Unwrap() error { return e.Err }
