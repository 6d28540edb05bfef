package ipam

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/cni/pluginlog"
	"github.com/causeway-cni/causeway/pkg/lease"
)

const (
	// maxVetoes ends the search of a vast range in which everything is in use.
	maxVetoes = 1 << 16
	// teardownWait is how long the kernel may take to remove the interfaces of
	// a namespace that is gone.
	teardownWait = time.Second
)

// allocator chooses addresses in a locked store.
type allocator struct {
	conf  *config
	store *lease.Store
	inUse func(netip.Addr) bool

	// Set by reclaim:
	leases  []lease.Lease // those that remain
	lingers bool          // whether a dead one remains, being still in use
}

// allocate returns one address for each range set.
func allocate(conf *config, req request, opts Options) ([]netip.Addr, error) {
	var self node
	inUse := func(addr netip.Addr) bool { return self.uses(addr) || opts.InUse != nil && opts.InUse(addr) }
	deadline := time.Now().Add(teardownWait)
	for {
		store, err := lease.Open(conf.location)
		if err != nil {
			return nil, err
		}
		a := allocator{conf: conf, store: store, inUse: inUse}
		addrs, err := a.grant(req)
		store.Close()
		if err == nil || !a.lingers || time.Now().After(deadline) {
			return addrs, err
		}
		time.Sleep(teardownWait / 20)
	}
}

// grant writes nothing for the claim until every set has an address.
func (a *allocator) grant(req request) ([]netip.Addr, error) {
	held, err := a.store.Held(req.claim.Owner)
	if err != nil {
		return nil, err
	}
	slices.Reverse(held)
	var addrs, fresh []netip.Addr
	for i, set := range a.conf.sets {
		want := req.wanted[i]
		if j := slices.IndexFunc(held, func(h netip.Addr) bool { return h == want || !want.IsValid() && set.contains(h) }); j >= 0 {
			addrs = append(addrs, held[j])
			continue
		}
		addr, err := a.choose(i, want, req.claim.Owner)
		if err != nil {
			return nil, err
		}
		addrs, fresh = append(addrs, addr), append(fresh, addr)
	}
	if err := a.store.Grant(req.claim, fresh); err != nil {
		return nil, err
	}
	for _, addr := range fresh {
		a.store.SetCursor(a.conf.setOf(addr), addr)
	}
	return addrs, nil
}

// choose looks for dead leases only when it has to, since that reads them all.
func (a *allocator) choose(set int, want netip.Addr, claimant lease.Owner) (netip.Addr, error) {
	if addr, ok := a.findFree(set, want); ok {
		return addr, nil
	}
	if err := a.reclaim(claimant); err != nil {
		return netip.Addr{}, err
	}
	if addr, ok := a.findFree(set, want); ok {
		return addr, nil
	}
	if want.IsValid() {
		return netip.Addr{}, unavailable(want, a.leases)
	}
	p := a.conf.pool(set, a.leases)
	return netip.Addr{}, cnierr.TryAgain(
		`no IP addresses available in range set %s of network %s: %s usable, %d leased (%d alive, %d reserved, %d of unknown state), %s in use without a lease: add a range, or see "causeway leases"`,
		a.conf.sets[set], a.conf.location.Network, p.Size, p.Leased, p.Alive, p.Reserved, p.Leased-p.Alive-p.Reserved, p.Free)
}

func (a *allocator) findFree(set int, want netip.Addr) (netip.Addr, bool) {
	if want.IsValid() {
		return want, !a.store.Taken(want) && !a.inUse(want)
	}
	vetoes := 0
	for addr := range a.conf.sets[set].after(a.store.Cursor(set), a.conf.exclude) {
		if a.store.Taken(addr) {
			continue
		}
		if !a.inUse(addr) {
			return addr, true
		}
		if vetoes++; vetoes == maxVetoes {
			break
		}
	}
	return netip.Addr{}, false
}

// reclaim frees dead leases. It spares the claimant's, which are about to move
// to its new namespace.
func (a *allocator) reclaim(claimant lease.Owner) error {
	leases, err := a.store.List()
	if err != nil {
		return err
	}
	var dead []lease.Lease
	a.leases = nil
	for _, l := range leases {
		mine := l.ContainerID == claimant.ContainerID && (l.IfName == claimant.IfName || l.IfName == "")
		switch {
		case l.State != lease.Dead || mine:
			a.leases = append(a.leases, l)
		case a.inUse(l.Addr):
			a.leases, a.lingers = append(a.leases, l), true
		default:
			dead = append(dead, l)
		}
	}
	if len(dead) > 0 {
		pluginlog.Printf("network %s: reclaiming %d leases, such as %s of %q: %s",
			a.conf.location.Network, len(dead), dead[0].Addr, dead[0].ContainerID, dead[0].Reason)
	}
	return a.store.Free(dead)
}

// unavailable says why addr cannot be had.
func unavailable(addr netip.Addr, leases []lease.Lease) error {
	why := "the node or a running pod uses it"
	if l, ok := leaseOf(leases, addr); ok {
		why = fmt.Sprintf("it is leased to %q (%s)", l.ContainerID, l.State)
	}
	return cnierr.TryAgain(`requested IP address %s is not available: %s: ask for another, or see "causeway leases"`, addr, why)
}
