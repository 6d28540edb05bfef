package primary

import (
	"encoding/json"
	"net/netip"

	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// ReservationFile has the node's Reservation. It outlives a reboot, as Calico's own record does.
const ReservationFile = "/var/lib/causeway/calico/reservation.json"

// Reservation is what Calico's IPAM has set aside for the node. With no encapsulation, Calico
// itself gives a node no address among its pods. Package calicoipam makes and releases it.
type Reservation struct {
	Addresses []netip.Addr `json:"addresses"` // none while the call is under way, or after it has failed

	// These repeat the call.
	Program     string          `json:"program"`
	Config      json.RawMessage `json:"config"`
	ContainerID string          `json:"containerID"`
}

// ReadReservation returns false if the record is absent or damaged.
func ReadReservation() (r Reservation, found bool) {
	data, err := regularfile.Read(ReservationFile)
	if err != nil || json.Unmarshal(data, &r) != nil {
		return Reservation{}, false
	}
	return r, true
}
