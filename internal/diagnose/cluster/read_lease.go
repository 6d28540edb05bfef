package cluster

import "time"

// Lease is that of the agent which writes the Peers' status.
type Lease struct {
	Holder  string
	Renewed time.Time
	// Abandoned says that no agent renews it, nor has taken it over.
	Abandoned bool
}

// readLease leaves c.Lease nil if it cannot be read.
func (c *Cluster) readLease(k client) {
	const (
		takeover = 20 * time.Second // by when another agent has the Lease of a dead one
		renewal  = 3 * time.Second  // by when a live one has renewed it
	)
	if c.Lease = c.getLease(k); c.Lease == nil || time.Since(c.Lease.Renewed) < takeover {
		return
	}
	time.Sleep(renewal) // this machine's clock may be ahead of that node's
	if again := c.getLease(k); again != nil {
		c.Lease.Abandoned = again.Renewed.Equal(c.Lease.Renewed)
	}
}

func (c *Cluster) getLease(k client) *Lease {
	var lease struct {
		Spec struct {
			HolderIdentity string
			RenewTime      time.Time
		}
	}
	if k.get("apis/coordination.k8s.io/v1/namespaces/"+c.Namespace+"/leases/causeway-agent", nil, &lease) != nil {
		return nil
	}
	return &Lease{Holder: lease.Spec.HolderIdentity, Renewed: lease.Spec.RenewTime}
}
