package ipam

import (
	"errors"
	"io/fs"
	"os"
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
	text, err := textfile.Read(path, limit)
	if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !unreadable {
		// Resolvers accept a comment in any encoding.
		if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() && info.Size() <= limit {
			text, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return dns, cnierr.IO("ipam.resolvConf: %w: name a readable resolv.conf, or remove the key", err)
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
