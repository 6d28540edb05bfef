package ipam

import (
	"strings"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/file/textfile"
)

// readResolvConf returns the settings of a resolv.conf, and none for no path.
func readResolvConf(path string) (dns types.DNS, err error) {
	if path == "" {
		return dns, nil
	}
	const limit = 1 << 20
	// Resolvers accept a comment in any encoding, which textfile.Read would refuse.
	data, err := textfile.ReadRaw(path, limit)
	if err != nil {
		return dns, cnierr.IO("ipam.resolvConf: %w: name a readable resolv.conf, or remove the key", err)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return dns, cnierr.IO("ipam.resolvConf: %s: %w", path, err)
	}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch values := words[1:]; words[0] {
		case "domain":
			dns.Domain = values[0]
		case "nameserver":
			dns.Nameservers = append(dns.Nameservers, values[0])
		case "options":
			dns.Options = append(dns.Options, values...)
		case "search":
			dns.Search = append(dns.Search, values...)
		}
	}
	return dns, nil
}
