package ipam

import (
	"net/netip"
	"strings"

	"github.com/containernetworking/cni/pkg/skel"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/pkg/lease"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// request is what one ADD asks for.
type request struct {
	claim  lease.Claim
	wanted []netip.Addr // by range set; the zero Addr means any
}

// want notes addresses that were asked for under key.
func (c *config) want(key string, values ...string) error {
	for _, value := range values {
		// A prefix length is allowed, and means nothing.
		if p, err := netip.ParsePrefix(value); err == nil {
			value = p.Addr().String()
		}
		addr, err := prefix.ParseAddr(value)
		if err != nil {
			return cnierr.Config("%s: %w", key, err)
		}
		c.wanted = append(c.wanted, addr)
	}
	return nil
}

func (c *config) request(args *skel.CmdArgs) (request, error) {
	env := map[string]string{}
	for pair := range strings.SplitSeq(args.Args, ";") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok && pair != "" {
			return request{}, cnierr.Env("CNI_ARGS: %q is not a setting: write KEY=value;KEY=value", pair)
		}
		env[key] = value
	}
	if ip := env["IP"]; ip != "" {
		if err := c.want("IP", ip); err != nil {
			return request{}, cnierr.Env("CNI_ARGS: %w", err)
		}
	}
	req := request{lease.Claim{Owner: ownerOf(args), Netns: args.Netns}, make([]netip.Addr, len(c.sets))}
	if name := env["K8S_POD_NAME"]; name != "" {
		req.claim.Pod = strings.TrimPrefix(env["K8S_POD_NAMESPACE"]+"/"+name, "/")
	}
	for _, addr := range c.wanted {
		i, err := c.admit(addr)
		if err != nil {
			return request{}, err
		}
		if other := req.wanted[i]; other.IsValid() && other != addr {
			return request{}, cnierr.Config("requested addresses %s and %s are both in %s: ask for one address per range set", other, addr, c.sets[i])
		}
		req.wanted[i] = addr
	}
	return req, nil
}

// admit returns the range set of an address that may be asked for.
func (c *config) admit(addr netip.Addr) (int, error) {
	i := c.setOf(addr)
	if i < 0 {
		return 0, cnierr.Config("requested address %s is in no range: ask for one in %v", addr, c.sets)
	}
	if r, _ := c.sets[i].rangeOf(addr); r.Gateway == addr {
		return 0, cnierr.Config("requested address %s is the gateway of %s: ask for another", addr, r.Prefix)
	}
	if c.exclude.Contains(addr) {
		return 0, cnierr.Config("requested address %s is in ipam.exclude: ask for another, or stop excluding it", addr)
	}
	return i, nil
}
