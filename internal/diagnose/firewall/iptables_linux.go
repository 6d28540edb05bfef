package firewall

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/causeway-cni/causeway/internal/kernel/iptables"
)

// iptablesPriority has the tables that can drop a packet.
var iptablesPriority = map[string]int{"raw": -300, "mangle": -150, "filter": 0, "security": 50}

func (r *Ruleset) readIPTables(b iptables.Backend, name string) error {
	program := b.String()
	if b == iptables.Default(b.IPv6) { // a node may have it under this name only
		program, _, _ = strings.Cut(program, "-")
	}
	listing, err := output(program, "--wait", "5", "-t", name, "-S")
	if err != nil {
		return err
	}
	t := &table{name: fmt.Sprintf("%s table %s", b, name), tool: fmt.Sprintf("%s -t %s -I", program, name), family: "ip", chains: map[string]*chain{}}
	if b.IPv6 {
		t.family = "ip6"
	}
	for line := range strings.Lines(string(listing)) { // chains come before rules
		words := word.FindAllString(line, -1)
		if len(words) < 2 {
			continue
		}
		switch words[0] {
		case "-P":
			c := t.chain(words[1])
			c.hook, c.priority, c.drops = strings.ToLower(c.name), iptablesPriority[name], slices.Contains(words, "DROP")
			r.bases = append(r.bases, c)
		case "-N":
			t.chain(words[1])
		case "-A":
			c, parsed := t.chain(words[1]), t.iptablesRule(words[2:])
			parsed.text = func() string { return strings.TrimSpace(line) }
			c.rules = append(c.rules, parsed)
		}
	}
	return nil
}

var word = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)

func (t *table) iptablesRule(words []string) (r rule) {
	negated := false
	for len(words) > 0 {
		option, args := words[0], words[1:]
		switch option {
		case "!":
			negated, words = true, args
			continue
		case "-j", "-g":
			t.setTarget(&r, option, args)
			return r
		}
		// Every option that we know has an argument, and a comment may begin with a hyphen.
		count := min(1, len(args))
		if option != "--comment" {
			count = 0
		}
		for count < len(args) && args[count] != "!" && !strings.HasPrefix(args[count], "-") {
			count++
		}
		if m, invert := iptablesMatch(option, args[:count]), negated; m != nil {
			r.matches = append(r.matches, func(w *walk) truth { return m(w).negatedIf(invert) })
		}
		negated, words = false, args[count:]
	}
	return r
}

func (t *table) setTarget(r *rule, option string, args []string) {
	if len(args) == 0 {
		return
	}
	switch r.target = args[0]; {
	case t.chains[r.target] != nil && option == "-g":
		r.verdict = goTo
	case t.chains[r.target] != nil:
		r.verdict = jump
	case slices.Contains([]string{"ACCEPT", "NFQUEUE", "QUEUE", "TPROXY"}, r.target):
		r.verdict = accept
	case r.target == "DROP", r.target == "REJECT":
		r.verdict = drop
	case r.target == "RETURN":
		r.verdict = back
	case r.target == "MARK" && len(args) == 3: // --set-xmark VALUE/MASK
		value, mask := parseMark(args[2])
		r.marks, r.remark = value, func(mark uint64) uint64 { return mark&^mask ^ value }
	case r.target == "CONNMARK", r.target == "HMARK":
		r.marks = math.MaxUint32
	}
}

// iptablesMatch returns nil for an option that tests nothing.
func iptablesMatch(option string, args []string) match {
	if len(args) == 0 {
		return unknown
	}
	arg, list := args[0], strings.Split(args[0], ",")
	device := arg
	if stem, wild := strings.CutSuffix(arg, "+"); wild {
		device = stem + "*"
	}
	switch option {
	case "--comment":
		return nil
	case "-m": // these match every packet but for their options
		if slices.Contains([]string{"addrtype", "comment", "conntrack", "icmp", "icmp6", "iprange", "mark", "multiport", "pkttype", "set", "state", "tcp", "udp"}, arg) {
			return nil
		}
	case "-s":
		return func(w *walk) truth { return inCIDR(w.Src, arg) }
	case "-d":
		return func(w *walk) truth { return inCIDR(w.Dst, arg) }
	case "-i":
		return func(w *walk) truth { return isDevice(w.In, device) }
	case "-o":
		return func(w *walk) truth { return isDevice(w.Out, device) }
	case "-p":
		return func(w *walk) truth { return w.isProtocol(arg) }
	case "--dport", "--dports":
		return func(w *walk) truth { return inPortList(list, w.inPorts) }
	case "--sport", "--sports":
		return func(w *walk) truth { return inPortList(list, w.inSourcePorts) }
	case "--icmp-type", "--icmpv6-type":
		return func(w *walk) truth { return w.isICMPType(arg) }
	case "--tcp-flags":
		return func(w *walk) truth { return w.hasTCPFlags(arg, args[len(args)-1]) }
	case "--src-range":
		return func(w *walk) truth { return inRange(w.Src, arg) }
	case "--dst-range":
		return func(w *walk) truth { return inRange(w.Dst, arg) }
	case "--pkt-type":
		return func(*walk) truth { return truthOf(arg == "unicast") }
	case "--state", "--ctstate":
		return func(w *walk) truth { return anyOf(list, w.hasState) }
	case "--src-type", "--dst-type":
		return func(w *walk) truth {
			return anyOf(list, func(name string) truth { return w.hasAddressType(option == "--src-type", name) })
		}
	case "--mark":
		return func(w *walk) truth { return w.hasMark(parseMark(arg)) }
	case "--match-set":
		return func(w *walk) truth { return w.inIPSet(arg, args[len(args)-1]) }
	}
	return unknown
}

// inPortList takes entries of the form PORT or FIRST:LAST.
func inPortList(list []string, inPorts func(first, last uint64) truth) truth {
	return anyOf(list, func(text string) truth {
		from, to, _ := strings.Cut(text, ":")
		first, errFirst := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if errFirst != nil || errLast != nil {
			return maybe
		}
		return inPorts(first, last)
	})
}

// parseMark takes VALUE or VALUE/MASK, as iptables printed it.
func parseMark(text string) (value, mask uint64) {
	valueText, maskText, _ := strings.Cut(text, "/")
	value, _ = strconv.ParseUint(valueText, 0, 32)
	mask, _ = strconv.ParseUint(cmp.Or(maskText, "0xffffffff"), 0, 32)
	return value, mask
}

func (p Packet) inIPSet(name, direction string) truth {
	addrs, ok := map[string]netip.Prefix{"src": p.Src, "dst": p.Dst}[direction]
	if !ok {
		return maybe
	}
	return inIPSet(name, addrs)
}
