package nft

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// reader queries the kernel directly. google/nftables decodes every expression,
// whereas a comparison needs only the digests.
type reader struct{ *netlink.Conn }

func dial() (reader, error) {
	// The kernel sizes each part of a dump by our buffer, and walks the list from its start for each.
	c, err := netlink.Dial(unix.NETLINK_NETFILTER, &netlink.Config{MessageBufferSize: 64 << 10})
	if err != nil {
		return reader{}, fmt.Errorf("open nftables: %w", err)
	}
	return reader{c}, nil
}

// attrs are a message's attributes by type. Absent ones read as zero.
type attrs map[uint16][]byte

func parseAttrs(b []byte) attrs {
	list, _ := netlink.UnmarshalAttributes(b) // the kernel's own encoding
	out := make(attrs, len(list))
	for _, a := range list {
		out[a.Type&^unix.NLA_F_NESTED] = a.Data
	}
	return out
}

func (a attrs) text(t uint16) string { return unix.ByteSliceToString(a[t]) }

func (a attrs) number(t uint16) (n uint64) {
	for _, b := range a[t] {
		n = n<<8 | uint64(b)
	}
	return n
}

// tableAttr names the table in every kind of message.
const tableAttr = 1

func nameAttr(kind uint16, name string) netlink.Attribute {
	return netlink.Attribute{Type: kind, Data: []byte(name + "\x00")}
}

func (r reader) get(t Table, kind uint16, flags netlink.HeaderFlags, within ...netlink.Attribute) ([]attrs, error) {
	filter, err := netlink.MarshalAttributes(append(within, nameAttr(tableAttr, t.Name)))
	if err != nil {
		return nil, err
	}
	// A dump is flagged as interrupted when any program commits meanwhile.
	for range 50 {
		replies, err := r.Execute(request(kind, flags, t.Family, filter))
		if err != nil {
			return nil, fmt.Errorf("read table %s: %w", t, err)
		}
		if slices.ContainsFunc(replies, func(m netlink.Message) bool { return m.Header.Flags&netlink.DumpInterrupted != 0 }) {
			continue
		}
		var out []attrs
		for _, m := range replies {
			if a := parseAttrs(m.Data[4:]); a.text(tableAttr) == t.Name {
				out = append(out, a)
			}
		}
		return out, nil
	}
	return nil, fmt.Errorf("read table %s: the ruleset keeps changing", t)
}

func request(kind uint16, flags netlink.HeaderFlags, family Family, attributes []byte) netlink.Message {
	return netlink.Message{
		Header: netlink.Header{Type: netlink.HeaderType(unix.NFNL_SUBSYS_NFTABLES<<8 | kind), Flags: netlink.Request | flags},
		Data:   append([]byte{byte(family), unix.NFNETLINK_V0, 0, 0}, attributes...),
	}
}

// liveTable is what the kernel has.
type liveTable struct {
	exists, dormant bool
	chains          map[string]*liveChain
}

type liveChain struct {
	base    Base
	drops   bool // the chain's policy is drop
	digests [][]byte
}

func (r reader) table(t Table) (liveTable, error) {
	tables, err := r.get(t, unix.NFT_MSG_GETTABLE, 0)
	if errors.Is(err, unix.ENOENT) {
		return liveTable{}, nil
	}
	if err != nil || len(tables) == 0 {
		return liveTable{}, err
	}
	live := liveTable{
		exists:  true,
		dormant: tables[0].number(unix.NFTA_TABLE_FLAGS)&unix.NFT_TABLE_F_DORMANT != 0,
		chains:  map[string]*liveChain{},
	}
	chains, err := r.get(t, unix.NFT_MSG_GETCHAIN, netlink.Dump)
	if err != nil {
		return live, err
	}
	for _, a := range chains {
		c := &liveChain{}
		if raw, isBase := a[unix.NFTA_CHAIN_HOOK]; isBase {
			hook := parseAttrs(raw)
			c.drops = a.number(unix.NFTA_CHAIN_POLICY) == 0
			c.base = Base{
				Type:     ChainType(a.text(unix.NFTA_CHAIN_TYPE)),
				Hook:     Hook(hook.number(unix.NFTA_HOOK_HOOKNUM)),
				Priority: int32(hook.number(unix.NFTA_HOOK_PRIORITY)),
				Device:   hook.text(unix.NFTA_HOOK_DEV),
			}
		}
		name := a.text(unix.NFTA_CHAIN_NAME)
		if c.digests, err = r.digests(t, name); err != nil {
			return live, err
		}
		live.chains[name] = c
	}
	return live, nil
}

// digests reads one chain. A dump of all the table's rules would take quadratic time in the
// kernel, and would have to start over whenever another program commits.
func (r reader) digests(t Table, chain string) (digests [][]byte, err error) {
	rules, err := r.get(t, unix.NFT_MSG_GETRULE, netlink.Dump, nameAttr(unix.NFTA_RULE_CHAIN, chain))
	for _, a := range rules {
		digests = append(digests, a[unix.NFTA_RULE_USERDATA])
	}
	return digests, err
}

// Counters returns the packet count of each of the table's named counters,
// and none if the table does not exist.
func Counters(t Table) (map[string]uint64, error) {
	r, err := dial()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.counters(t)
}

func (r reader) counters(t Table) (map[string]uint64, error) {
	objects, err := r.get(t, unix.NFT_MSG_GETOBJ, netlink.Dump)
	counts := map[string]uint64{}
	for _, a := range objects {
		if a.number(unix.NFTA_OBJ_TYPE) == unix.NFT_OBJECT_COUNTER {
			counts[a.text(unix.NFTA_OBJ_NAME)] = parseAttrs(a[unix.NFTA_OBJ_DATA]).number(unix.NFTA_COUNTER_PACKETS)
		}
	}
	return counts, err
}

// Generation returns a number that changes with every change that anyone makes
// to the namespace's ruleset.
func Generation() (uint32, error) {
	r, err := dial()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	replies, err := r.Execute(request(unix.NFT_MSG_GETGEN, 0, 0, nil))
	if err != nil {
		return 0, fmt.Errorf("read the nftables generation: %w", err)
	}
	return uint32(parseAttrs(replies[0].Data[4:]).number(unix.NFTA_GEN_ID)), nil
}
