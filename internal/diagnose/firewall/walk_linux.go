package firewall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Ruleset is the node's firewall, less Causeway's own tables.
type Ruleset struct {
	bases []*chain // those of type filter
}

type table struct {
	name   string // with its program, as in "nftables table inet firewalld"
	tool   string // the command that changes it
	family string // "ip", "ip6", "inet" or "netdev"
	chains map[string]*chain
}

func (t *table) chain(name string) *chain {
	if t.chains[name] == nil {
		t.chains[name] = &chain{table: t, name: name}
	}
	return t.chains[name]
}

type chain struct {
	table *table
	name  string
	rules []rule

	// Of a base chain.
	hook     string
	priority int
	drops    bool     // its policy
	devices  []string // at the ingress and egress hooks
}

type verdict int

const (
	next verdict = iota
	accept
	drop
	back // return
	jump
	goTo
)

type rule struct {
	matches []match
	verdict verdict
	target  string // of jump and goTo
	marks   uint64 // the bits of the packet's mark that it may set
	// remark returns the packet's new mark. It is nil if the rule sets none, or one that is not known.
	remark func(mark uint64) uint64
	text   func() string
}

type match func(*walk) truth

func unknown(*walk) truth { return maybe }

// Drop names the rule that drops a packet.
type Drop struct {
	Table string // with its program, as in "iptables-legacy table filter"
	Chain string
	Rule  string // as its program lists it; empty for the chain's policy
	// Insert is the start of a command that puts a rule ahead of all on the packet's way.
	Insert string
	// Visited are the table's chains that the packet enters for certain, in order.
	Visited []string
	// Certain is false if the outcome depends on something that the rules alone do not tell.
	Certain bool

	rules *Ruleset // that it is part of
}

// NFT reports whether Insert takes nft's syntax, and not that of iptables.
func (d *Drop) NFT() bool { return strings.HasPrefix(d.Insert, "nft ") }

// Resets reports whether the rule answers with a TCP reset.
func (d *Drop) Resets() bool {
	return strings.Contains(d.Rule, "--reject-with tcp-reset") || strings.Contains(d.Rule, "reject with tcp reset")
}

func (d *Drop) String() string {
	if d.Rule == "" {
		return fmt.Sprintf("%s, chain %s, whose policy is to drop", d.Table, d.Chain)
	}
	return fmt.Sprintf("%s, chain %s, rule `%s`", d.Table, d.Chain, d.Rule)
}

// Drops returns the rule that drops p in each base chain that drops it for certain.
func (r *Ruleset) Drops(p Packet) []*Drop {
	return slices.DeleteFunc(r.MayDrop(p), func(d *Drop) bool { return !d.Certain })
}

// MayDrop is like Drops, but also returns the drops that are not certain.
func (r *Ruleset) MayDrop(p Packet) []*Drop {
	return r.follow(&walk{Packet: p}, p.Path.hooks())
}

// Mark returns the mark that rules give p for certain before it is routed.
func (r *Ruleset) Mark(p Packet) uint32 {
	w := &walk{Packet: p}
	hook := "prerouting"
	if p.Path == Output {
		hook = "output"
	}
	r.follow(w, []string{hook})
	return uint32(w.mark)
}

func (r *Ruleset) follow(w *walk, hooks []string) (drops []*Drop) {
	otherFamily := "ip6"
	if w.Dst.Addr().Is6() {
		otherFamily = "ip"
	}
	bases := slices.SortedStableFunc(slices.Values(r.bases), func(a, b *chain) int { return cmp.Compare(a.priority, b.priority) })
	for _, w.hook = range hooks {
		for _, base := range bases {
			if w.passes(base) && base.table.family != otherFamily {
				if d := w.base(base); d != nil {
					d.rules = r
					drops = append(drops, d)
				}
			}
		}
	}
	return drops
}

// walk is one packet's way through a ruleset.
type walk struct {
	Packet
	hook    string
	marked  uint64 // the bits of the mark that a rule may have set
	mark    uint64 // as the rules that apply for certain have set it
	visited []string
	seen    map[visit]outcome
}

// visit is all that a chain's outcome depends on, besides the packet.
type visit struct {
	chain  *chain
	marked uint64
}

// outcome holds the ways in which a chain may end.
type outcome struct {
	accepts, returns bool
	// The last rule that may drop the packet, which takes all that earlier ones leave.
	chain *chain
	rule  *rule
}

// passes reports whether a base chain sees the packet at the current hook.
func (w *walk) passes(c *chain) bool {
	switch {
	case c.hook != w.hook:
		return false
	case c.hook == "ingress":
		return slices.Contains(c.devices, w.In)
	case c.hook == "egress":
		return slices.Contains(c.devices, w.Out)
	}
	return true
}

func (w *walk) base(c *chain) *Drop {
	w.visited, w.seen = nil, map[visit]outcome{}
	o := w.run(c, always)
	byPolicy := o.returns && c.drops
	if o.rule == nil && !byPolicy {
		return nil
	}
	d := &Drop{Table: c.table.name, Chain: c.name, Insert: c.table.tool + " " + c.name, Visited: w.visited}
	d.Certain = !o.accepts && (byPolicy || !o.returns)
	if !byPolicy {
		d.Chain, d.Rule = o.chain.name, o.rule.text()
	}
	return d
}

// run follows the packet through c, which it enters always or maybe.
func (w *walk) run(c *chain, enters truth) (o outcome) {
	if enters == always {
		w.visited = append(w.visited, c.name)
	}
	key := visit{c, w.marked}
	if earlier, ok := w.seen[key]; ok {
		return earlier
	}
	defer func() { w.seen[key] = o }()
	for i := range c.rules {
		r := &c.rules[i]
		holds := w.holds(r)
		if holds == never {
			continue
		}
		w.marked |= r.marks
		if r.remark != nil && min(enters, holds) == always && !o.accepts && !o.returns {
			w.mark = r.remark(w.mark)
		}
		goesOn := r.verdict == next
		switch r.verdict {
		case accept:
			o.accepts = true
		case drop:
			o.chain, o.rule = c, r
		case back:
			o.returns = true
		case jump, goTo:
			inner := w.run(c.table.chain(r.target), min(enters, holds))
			o.accepts = o.accepts || inner.accepts
			if inner.rule != nil {
				o.chain, o.rule = inner.chain, inner.rule
			}
			goesOn = inner.returns && r.verdict == jump
			o.returns = o.returns || inner.returns && r.verdict == goTo
		}
		if holds == always && !goesOn {
			return o
		}
	}
	o.returns = true
	return o
}

func (w *walk) holds(r *rule) truth {
	t := always
	for _, m := range r.matches {
		if t = min(t, m(w)); t == never {
			break
		}
	}
	return t
}

// hasMark matches mark & mask against value. A packet starts with no mark.
func (w *walk) hasMark(value, mask uint64) truth {
	switch {
	case value&^w.marked != 0:
		return never
	case w.marked&mask == 0:
		return always
	}
	return maybe
}

// hasState takes a conntrack state or status. Our packets are not NATed.
func (w *walk) hasState(name string) truth { return truthOf(strings.EqualFold(name, string(w.State))) }
