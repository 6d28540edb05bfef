package firewall

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// nftObject is an entry of what `nft --json list` prints. See libnftables-json(5).
type nftObject struct {
	Chain *struct {
		Name, Type, Hook, Policy string
		Prio                     int
	}
	Set, Map *struct {
		Name string
		Elem []any
	}
	Rule *struct {
		Chain  string
		Handle int
		Expr   []map[string]any
	}
}

// nftSets holds a table's named sets and maps, by "@NAME".
type nftSets map[string][]any

func (r *Ruleset) readNFT(family, name string) error {
	out, err := output("nft", "--json", "list", "table", family, name)
	if err != nil {
		return err
	}
	var listing struct{ Nftables []nftObject }
	if err := json.Unmarshal(out, &listing); err != nil {
		return fmt.Errorf("read nft's listing of table %s %s: %w", family, name, err)
	}
	t := &table{
		name: fmt.Sprintf("nftables table %s %s", family, name), tool: fmt.Sprintf("nft insert rule %s %s", family, name),
		family: family, chains: map[string]*chain{},
	}
	sets := nftSets{}
	for _, o := range listing.Nftables {
		switch {
		case o.Set != nil:
			sets["@"+o.Set.Name] = o.Set.Elem
		case o.Map != nil:
			sets["@"+o.Map.Name] = o.Map.Elem
		case o.Chain != nil && o.Chain.Hook != "" && o.Chain.Type != "nat":
			c := t.chain(o.Chain.Name)
			c.hook, c.priority, c.drops = o.Chain.Hook, o.Chain.Prio, o.Chain.Policy == "drop"
			if c.hook == "ingress" || c.hook == "egress" {
				c.devices = hookDevices(family, name, c.name)
			}
			r.bases = append(r.bases, c)
		}
	}
	for _, o := range listing.Nftables {
		if o.Rule == nil {
			continue
		}
		c := t.chain(o.Rule.Chain)
		text := sync.OnceValue(func() string { return nftRuleText(family, name, c.name, o.Rule.Handle) })
		for _, parsed := range sets.rules(o.Rule.Expr) {
			parsed.text = text
			c.rules = append(c.rules, parsed)
		}
	}
	return nil
}

var deviceHook = regexp.MustCompile(`hook \w+ devices? (.*) priority`)

// hookDevices returns the devices that a chain is attached to. nft 1.0.6 leaves them
// out of its JSON.
func hookDevices(family, table, chain string) []string {
	out, _ := output("nft", "list", "chain", family, table, chain) // a chain that has gone is on no device
	m := deviceHook.FindSubmatch(out)
	if m == nil {
		return nil
	}
	return strings.FieldsFunc(string(m[1]), func(c rune) bool { return strings.ContainsRune(`={}", `, c) })
}

// nftRuleText returns a rule as people write it, with its handle.
func nftRuleText(family, table, chain string, handle int) string {
	suffix := fmt.Sprintf("# handle %d", handle)
	out, _ := output("nft", "--handle", "--stateless", "list", "chain", family, table, chain) // the handle alone names the rule too
	for line := range strings.Lines(string(out)) {
		if line = strings.TrimSpace(line); strings.HasSuffix(line, suffix) {
			return line
		}
	}
	return suffix
}

// rules returns one rule, or one for each element of a verdict map.
func (s nftSets) rules(statements []map[string]any) []rule {
	var r rule
	for _, statement := range statements {
		switch kind, body := only(statement); kind {
		case "match":
			r.matches = append(r.matches, s.match(field(body, "op"), field(body, "left"), field(body, "right")))
		case "vmap":
			return s.verdictMap(r, field(body, "key"), field(body, "data"))
		case "mangle":
			if selector(field(body, "key")) == "meta mark" {
				r.marks, r.remark = math.MaxUint32, nftRemark(field(body, "value"))
			}
		case "xt": // an extension of iptables, which may be a target that accepts
			return []rule{{matches: append(r.matches, unknown), verdict: accept}}
		case "counter", "log", "notrack":
		default:
			if !r.setVerdict(statement) {
				r.matches = append(r.matches, unknown)
			}
		}
	}
	return []rule{r}
}

// nftRemark knows `meta mark set N` and `meta mark set meta mark | N`, and returns nil for the rest.
func nftRemark(value any) func(uint64) uint64 {
	var kept uint64
	if operands, _ := field(value, "|").([]any); len(operands) == 2 && selector(operands[0]) == "meta mark" {
		kept, value = math.MaxUint32, operands[1]
	}
	number, ok := value.(float64)
	if !ok {
		return nil
	}
	return func(mark uint64) uint64 { return mark&kept | uint64(number) }
}

func (s nftSets) verdictMap(start rule, key, data any) (rules []rule) {
	for _, element := range s.elements(data) {
		r := rule{matches: append(slices.Clone(start.matches), unknown), verdict: accept, marks: start.marks}
		if pair, _ := element.([]any); len(pair) == 2 && r.setVerdict(pair[1]) {
			r.matches[len(start.matches)] = s.match("==", key, pair[0])
		}
		rules = append(rules, r)
	}
	return rules
}

// setVerdict reports whether the statement is a verdict.
func (r *rule) setVerdict(statement any) bool {
	kind, body := only(statement)
	v, ok := map[string]verdict{
		"continue": next, "accept": accept, "queue": accept, "drop": drop, "reject": drop, "return": back, "jump": jump, "goto": goTo,
	}[kind]
	if ok {
		r.verdict = v
		r.target, _ = field(body, "target").(string)
	}
	return ok
}

// elements returns the members of a named set, an anonymous one or a list of flags.
// Any other value is its own only member.
func (s nftSets) elements(value any) []any {
	if name, _ := value.(string); strings.HasPrefix(name, "@") {
		return s[name]
	}
	if inner := field(value, "set"); inner != nil {
		value = inner
	}
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func (s nftSets) match(op, left, right any) match {
	if op != "==" && op != "!=" && op != "in" {
		return unknown
	}
	values := s.elements(right)
	return func(w *walk) truth {
		if w.lacksHeader(left) {
			return never
		}
		return anyOf(values, func(value any) truth { return w.equals(left, value) }).negatedIf(op == "!=")
	}
}

// only returns the key and the value of an object that has one key.
func only(object any) (string, any) {
	fields, _ := object.(map[string]any)
	for key, value := range fields {
		return key, value
	}
	return "", nil
}

func field(object any, key string) any {
	fields, _ := object.(map[string]any)
	return fields[key]
}
