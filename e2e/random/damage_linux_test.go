package random_test

// guards is a set of the things that keep a mapped packet from going astray.
type guards int

const (
	ruleset   guards = 1 << iota
	filters          // the tc filters of WireGuard and route peers
	ownTable         // our rule, and the routes and unreachable routes behind it
	mainTable        // the unreachable routes there
)

// isBeyondTheLimits reports whether the loss of these guards is one of the two
// that docs/architecture.md says may leak.
func (lost guards) isBeyondTheLimits() bool {
	all := func(set guards) bool { return lost&set == set }
	return all(ruleset|filters) || all(ruleset|ownTable|mainTable)
}

// A damage is a script, and the guards that it may remove. It may find nothing to damage.
type damage struct {
	script  string
	removes guards
}

// damageScript sets $vxlan and $wireguard to the node's tunnels, and $tunnels to both.
const damageScript = `
	vxlan=$(ip -brief link show type vxlan | cut -d' ' -f1)
	tunnels=$(ip -brief link | grep -o '^cwp[^ @]*' || true)
	wireguard=$(echo "$tunnels" | grep -vxF "$vxlan" || true)
	set +e
`

var damages = []damage{
	{`nft flush ruleset`, ruleset},
	{`nft delete table inet causeway-remap-random`, ruleset},
	{`nft flush table inet causeway-remap-random`, ruleset},
	{`nft delete table netdev causeway-remap-random`, ruleset},
	{`for dev in $vxlan; do tc qdisc delete dev $dev clsact; done`, 0},
	{`for dev in $vxlan; do tc filter delete dev $dev egress; done`, 0},
	{`for dev in $vxlan; do tc filter delete dev $dev ingress; done`, 0},
	{`for dev in $wireguard vpn0; do tc qdisc delete dev $dev clsact; done`, filters},
	{`for dev in $wireguard vpn0; do tc filter delete dev $dev egress; done`, filters},
	{`for dev in $tunnels; do ip link delete $dev; done`, 0},
	{`for dev in $tunnels; do ip link set $dev down; done`, 0},
	{`for dev in $tunnels; do ip link set $dev mtu 1290; done`, 0},
	{`for dev in $vxlan; do ip link set $dev master docker0; done`, 0},
	{`for dev in $vxlan; do ip neighbour flush dev $dev nud permanent; done`, 0},
	{`for dev in $tunnels; do echo 0 > /proc/sys/net/ipv4/conf/$dev/forwarding; done`, 0},
	{`for dev in $tunnels; do tc qdisc replace dev $dev root pfifo limit 0; done`, 0},
	{`for family in -4 -6; do ip $family route flush table all proto 202 type unicast; done`, 0},
	{`for family in -4 -6; do ip $family route flush table main proto 202 type unreachable; done`, mainTable},
	{`for family in -4 -6; do ip $family route flush table all proto 202; done`, ownTable | mainTable},
	{`for family in -4 -6; do while ip $family rule delete protocol 202; do :; done; done`, ownTable},
	{`rm -r /run/causeway`, 0},
	{`conntrack -F`, 0},
}
