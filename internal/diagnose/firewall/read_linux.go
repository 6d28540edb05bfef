package firewall

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"

	"github.com/causeway-cni/causeway/internal/kernel/iptables"
	"github.com/causeway-cni/causeway/internal/kernel/nft"
)

// Read lists the tables that can drop packets, with the node's own iptables and nft.
// It creates no table. With an error, it still returns those that it could read.
func Read() (*Ruleset, error) {
	r := &Ruleset{}
	return r, errors.Join(r.readLegacy(false), r.readLegacy(true), r.readNFTables())
}

func (r *Ruleset) readLegacy(ipv6 bool) error {
	list := "ip_tables_names"
	if ipv6 {
		list = "ip6_tables_names"
	}
	names, err := os.ReadFile("/proc/thread-self/net/" + list)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range strings.Fields(string(names)) {
		if _, filters := iptablesPriority[name]; filters {
			err = errors.Join(err, r.readIPTables(iptables.Backend{IPv6: ipv6, Legacy: true}, name))
		}
	}
	return err
}

func (r *Ruleset) readNFTables() error {
	conn, err := nftables.New()
	if err != nil {
		return fmt.Errorf("open nftables: %w", err)
	}
	chains, err := conn.ListChains()
	if err != nil {
		if _, probe := nft.Generation(); nft.Unsupported(probe) {
			return nil
		}
		return fmt.Errorf("list nftables' chains: %w", err)
	}
	families := map[nftables.TableFamily]string{
		nftables.TableFamilyINet: "inet", nftables.TableFamilyIPv4: "ip", nftables.TableFamilyIPv6: "ip6", nftables.TableFamilyNetdev: "netdev",
	}
	type source struct {
		family, name string
		iptables     bool
	}
	var sources []source
	native := map[source]bool{}
	for _, c := range chains {
		s := source{family: families[c.Table.Family], name: c.Table.Name}
		_, known := iptablesPriority[s.name]
		s.iptables = known && strings.HasPrefix(s.family, "ip") && c.Name == strings.ToUpper(c.Name)
		filters := c.Hooknum != nil && c.Type != nftables.ChainTypeNAT
		if filters && s.family != "" && !strings.HasPrefix(s.name, "causeway-") && !slices.Contains(sources, s) && !isDormant(conn, c.Table) {
			sources = append(sources, s)
			// Only nft makes sets, and iptables lists a rule that has one without that match.
			if s.iptables {
				sets, _ := conn.GetSets(c.Table)
				native[s] = len(sets) > 0
			}
		}
	}
	var failures []error
	for _, s := range sources {
		// iptables refuses a table that has rules of nft's, and nft shows those of iptables only in part.
		if s.iptables && !native[s] && r.readIPTables(iptables.Backend{IPv6: s.family == "ip6"}, s.name) == nil {
			continue
		}
		failures = append(failures, r.readNFT(s.family, s.name))
	}
	return errors.Join(failures...)
}

// isDormant asks the kernel, since nft 1.0.6 garbles a table's flags in JSON.
func isDormant(conn *nftables.Conn, t *nftables.Table) bool {
	live, err := conn.ListTableOfFamily(t.Name, t.Family)
	if err != nil {
		return false
	}
	// The library decodes the flags in the host's byte order.
	return binary.BigEndian.Uint32(binary.NativeEndian.AppendUint32(nil, live.Flags))&unix.NFT_TABLE_F_DORMANT != 0
}

// command looks beyond PATH, which lacks sbin for most users.
func command(name string, args ...string) *exec.Cmd {
	for _, path := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if _, err := exec.LookPath(path); err == nil {
			return exec.Command(path, args...)
		}
	}
	return exec.Command(name, args...)
}

func output(name string, args ...string) ([]byte, error) {
	out, err := command(name, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", name, strings.Join(args, " "), err)
	}
	return out, nil
}
