package random_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/pkg/peer"
)

// blocks are the CIDRs from which both remote and mapped are drawn, so that one
// network's mapped CIDR is often another's real one. The last two are our own pod
// CIDRs, which can only be remote.
var blocks = func() (all []netip.Prefix) {
	for i := range 5 {
		all = append(all, netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/16", 40+i)))
	}
	for i := range 4 {
		all = append(all, netip.MustParsePrefix(fmt.Sprintf("fd00:%d::/48", 40+i)))
	}
	return append(all, podCIDRs...)
}()

var mappable = blocks[:len(blocks)-len(podCIDRs)]

// target returns the one address of a block that is dialled, and that every far host has.
func target(block netip.Prefix) netip.Addr {
	bytes := block.Addr().AsSlice()
	bytes[len(bytes)-2], bytes[len(bytes)-1] = 9, 9
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

type network struct{ remote, mapped netip.Prefix }

// A peerConfig is a peer, whose link decides its kind and the far host that it leads to.
type peerConfig struct {
	name     string
	link     *link
	networks []network
	padTo    int // the number of networks to reach with unused ones
}

// A config is the content of the peers file. Changes copy it.
type config []peerConfig

func (c config) clone() config {
	c = slices.Clone(c)
	for i := range c {
		c[i].networks = slices.Clone(c[i].networks)
	}
	return c
}

func (c config) String() string {
	var peers []string
	for _, p := range c {
		text := p.name + " by " + p.link.host
		for _, n := range p.networks {
			text += fmt.Sprintf(", %s as %s", n.remote, n.mapped)
		}
		if p.padTo > 0 {
			text += fmt.Sprintf(", padded to %d", p.padTo)
		}
		peers = append(peers, text)
	}
	return "[" + strings.Join(peers, "; ") + "]"
}

// file returns the peers file.
func (c config) file(farKey string) string {
	specs := []peer.Spec{}
	for _, p := range c {
		spec := p.link.spec(farKey)
		spec.Name = p.name
		for _, n := range p.networks {
			spec.Networks = append(spec.Networks, peer.NetworkSpec{Remote: n.remote.String(), Mapped: n.mapped.String()})
		}
		for i := len(spec.Networks); i < p.padTo; i++ {
			unused := peer.NetworkSpec{Remote: fmt.Sprintf("10.200.%d.0/24", i), Mapped: fmt.Sprintf("100.%d.%d.0/24", 64+slices.Index(links, p.link), i)}
			if !p.link.ipv4 {
				unused = peer.NetworkSpec{Remote: fmt.Sprintf("fd00:200:%d::/48", i), Mapped: fmt.Sprintf("fd00:201:%d::/48", i)}
			}
			spec.Networks = append(spec.Networks, unused)
		}
		specs = append(specs, spec)
	}
	data, _ := json.Marshal(map[string]any{"version": 1, "peers": specs}) // plain data
	return string(data)
}

// A destination is a host, and an address as that host sees it.
type destination struct {
	host string
	addr netip.Addr
}

// destination says where a packet for an address belongs. This is the model that
// the kernel is held to.
func (c config) destination(dialled netip.Addr) destination {
	for _, p := range c {
		for _, n := range p.networks {
			if n.mapped.Contains(dialled) {
				return p.link.destination(n)
			}
		}
	}
	return destination{"router", dialled}
}

// isValid reports whether the config could be accepted on a host with nothing in its way.
func (c config) isValid() bool {
	type onePeers struct {
		name   string
		remote netip.Prefix
	}
	taken := map[any]bool{}
	take := func(key any) bool {
		free := !taken[key]
		taken[key] = true
		return free
	}
	for _, p := range c {
		if len(p.networks) == 0 || !take(p.name) || !take(p.link) {
			return false
		}
		for _, n := range p.networks {
			sameFamily := n.remote.Addr().Is4() == n.mapped.Addr().Is4()
			if !sameFamily || !p.link.carries(n.mapped) || !take(n.mapped) || !take(onePeers{p.name, n.remote}) {
				return false
			}
		}
	}
	return true
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func randomName(r *rand.Rand) string { return fmt.Sprint("peer", r.IntN(8)) }

func randomNetwork(r *rand.Rand) network { return network{pick(r, blocks), pick(r, mappable)} }

func addPeer(r *rand.Rand, c config) config {
	return append(c, peerConfig{name: randomName(r), link: pick(r, links), networks: []network{randomNetwork(r)}})
}

// edits change the i-th peer. Their result need not be valid.
var edits = []func(r *rand.Rand, c config, i int) config{
	func(r *rand.Rand, c config, _ int) config { return addPeer(r, c) },
	func(_ *rand.Rand, c config, i int) config { return slices.Delete(c, i, i+1) },
	func(r *rand.Rand, c config, i int) config {
		c[i].networks = append(c[i].networks, randomNetwork(r))
		return c
	},
	func(_ *rand.Rand, c config, i int) config {
		c[i].networks = c[i].networks[1:]
		return c
	},
	func(r *rand.Rand, c config, i int) config {
		c[i].networks[0].mapped = pick(r, mappable)
		return c
	},
	func(r *rand.Rand, c config, i int) config {
		c[i].networks[0].remote = pick(r, blocks)
		return c
	},
	// The peer gains a network whose real CIDR is one that it has as mapped.
	func(r *rand.Rand, c config, i int) config {
		c[i].networks = append(c[i].networks, network{pick(r, c[i].networks).mapped, pick(r, mappable)})
		return c
	},
	// Two networks, of one peer or of two, exchange their mapped CIDRs.
	func(r *rand.Rand, c config, i int) config {
		others := pick(r, c).networks
		one, other := &c[i].networks[0], &others[r.IntN(len(others))]
		one.mapped, other.mapped = other.mapped, one.mapped
		return c
	},
	func(r *rand.Rand, c config, i int) config {
		c[i].link = pick(r, links)
		return c
	},
	func(r *rand.Rand, c config, i int) config {
		c[i].name = randomName(r)
		return c
	},
	func(r *rand.Rand, c config, i int) config {
		c[i].padTo = pick(r, []int{0, 64, 65})
		return c
	},
}

// edited returns another valid config. It tries one edit many times before it
// draws the next, so that those which are seldom valid are not rare.
func (c config) edited(r *rand.Rand) config {
	if len(c) == 0 {
		return c.withNewPeer(r)
	}
	for {
		edit := pick(r, edits)
		for range 30 {
			next := edit(r, c.clone(), r.IntN(len(c)))
			if next.isValid() && next.String() != c.String() {
				return next
			}
		}
	}
}

// withNewPeer needs a config that leaves a link and a mapped CIDR free.
func (c config) withNewPeer(r *rand.Rand) config {
	for {
		next := addPeer(r, c.clone())
		if next.isValid() {
			return next
		}
	}
}
