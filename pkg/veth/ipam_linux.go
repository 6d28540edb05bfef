package veth

import (
	"net/netip"

	"github.com/containernetworking/cni/pkg/skel"
	types100 "github.com/containernetworking/cni/pkg/types/100"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/pkg/ipam"
)

const ownIPAM = "causeway-ipam"

// pool is what an IPAM plugin's config says about the network, before any allocation.
type pool struct {
	segments []segment
	whole    []netip.Prefix // the subnets that only this node has pods in
	cluster  []netip.Prefix // flannel's networks
	mtu      int            // flannel's
}

// allocator is the network's IPAM plugin.
type allocator interface {
	pool(conf []byte) (pool, error)
	add(*skel.CmdArgs) (*types100.Result, error)
	// superseded reports whether a DEL is for a namespace that the attachment has left.
	superseded(*skel.CmdArgs) bool
	del(*skel.CmdArgs) error
	check(*skel.CmdArgs) error
	gc(*skel.CmdArgs) error
	status(*skel.CmdArgs) error
}

func (id identity) allocator() allocator {
	if id.IPAM.Type == ownIPAM {
		return inProcess{}
	}
	return delegate(id.IPAM.Type)
}

// inProcess is causeway-ipam without the cost of starting it.
type inProcess struct{}

func (inProcess) pool(conf []byte) (pool, error) {
	layout, err := ipam.Describe(conf)
	if err != nil {
		return pool{}, cnierr.IPAMError{Err: err}
	}
	var p pool
	for _, s := range layout.Subnets {
		p.segments = append(p.segments, newSegment(s.Prefix, s.Gateway))
		if s.Whole {
			p.whole = append(p.whole, s.Prefix)
		}
	}
	if layout.Flannel != nil {
		p.cluster, p.mtu = layout.Flannel.Networks, layout.Flannel.MTU
	}
	return p, nil
}

func (inProcess) add(args *skel.CmdArgs) (*types100.Result, error) {
	return ipam.Add(args, ipam.Options{})
}

func (inProcess) superseded(args *skel.CmdArgs) bool { return ipam.Superseded(args) }

func (inProcess) del(args *skel.CmdArgs) error    { return ipam.Del(args) }
func (inProcess) check(args *skel.CmdArgs) error  { return ipam.Check(args) }
func (inProcess) gc(args *skel.CmdArgs) error     { return ipam.GC(args) }
func (inProcess) status(args *skel.CmdArgs) error { return ipam.Status(args) }
