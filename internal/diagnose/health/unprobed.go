package health

import "strings"

// NoProbeAddress is the verdict on a peer whose spec gives the agents nothing to probe.
var NoProbeAddress = Unknown.Because(ReasonNoProbe, "there is no address to probe: set probe on each endpoint, or on the route")

// LacksProbeAddress tells NoProbeAddress, which is no fault, from an agent that cannot send
// its probes. The two have one reason, and a Peer's status may put a node's name before the message.
func (v Verdict) LacksProbeAddress() bool {
	return v.State == Unknown && v.Reason == ReasonNoProbe && strings.Contains(v.Message, NoProbeAddress.Message)
}
