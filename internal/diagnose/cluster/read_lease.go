package cluster

import "time"

// Lease is that of the agent which writes the Peers' status.
type Lease struct {
	Holder  string
	Renewed time.Time
}

// readLease leaves c.Lease nil if it cannot be read.
func (c *Cluster) readLease(k client) {
	var lease struct {
		Spec struct {
			HolderIdentity string
			RenewTime      time.Time
		}
	}
	if k.get("apis/coordination.k8s.io/v1/namespaces/"+c.Namespace+"/leases/causeway-agent", nil, &lease) == nil {
		c.Lease = &Lease{Holder: lease.Spec.HolderIdentity, Renewed: lease.Spec.RenewTime}
	}
}
