// Package nodefault looks for the reason on this node why a packet does not reach a
// peer, so that nobody blames the far side for it. The agent and trace both ask it once a
// probe has failed, and so name the same cause. It sends nothing and changes nothing.
package nodefault

// The reasons of the verdicts.
const (
	ReasonUplinkDown         = "UplinkDown"
	ReasonGatewayUnreachable = "GatewayUnreachable"
	ReasonConntrackFull      = "ConntrackFull"
	ReasonForwardingOff      = "ForwardingOff"
	ReasonRoutingRule        = "RoutingRule"
	ReasonFirewallDrops      = "FirewallDrops"
)
