package doctor

import "github.com/causeway-cni/causeway/internal/diagnose/firewall"

// firewallFix says how to let through the flows that one rule drops.
func firewallFix(d *firewall.Drop, flows []flow) string {
	var packets []firewall.Packet
	for _, f := range flows {
		packets = append(packets, f.Packet)
	}
	return d.Fix(packets).String()
}
