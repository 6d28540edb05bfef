package primary

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// CiliumStateDir is where Cilium's agent describes what it runs. A reboot empties it.
const CiliumStateDir = "/var/run/cilium/state"

const nodeConfigFile = CiliumStateDir + "/globals/node_config.h"

// CiliumHostDevice has the node's address among Cilium's pods.
const CiliumHostDevice = "cilium_host"

// Cilium is how Cilium's datapath treats packets on this node. The zero value is a node without it.
type Cilium struct {
	Present bool
	// HostRouting says that BPF sends pods' packets straight to the device that a route
	// lookup names, so that netfilter never sees them.
	HostRouting bool
	// SkipsRouting says that it does not even look the route up, as 1.15 does with one NIC.
	SkipsRouting bool
	// Balances says that it has replaced kube-proxy.
	Balances bool
	// Encrypts says that pods' traffic between nodes takes WireGuard or IPsec.
	Encrypts bool
	// NodePortSources are what it gives a NodePort's client as its address, IPv4 first.
	NodePortSources []netip.Addr
}

// ReadCilium reads the header from which the agent has compiled the datapath. Unlike the
// settings, that shows where the agent has fallen back on something else.
func ReadCilium() (Cilium, error) {
	header, err := readNodeConfig()
	if errors.Is(err, fs.ErrNotExist) {
		return Cilium{}, nil
	}
	if err != nil {
		return Cilium{}, err
	}
	// The header outlasts a Cilium that has been removed.
	if _, err := netlink.LinkByName(CiliumHostDevice); errors.As(err, &netlink.LinkNotFoundError{}) {
		return Cilium{}, nil
	}
	if !strings.Contains(header, "#define ") {
		return Cilium{}, fmt.Errorf("%s has no settings: restart Cilium's agent, which writes it", nodeConfigFile)
	}
	c := parseCilium(header)
	c.SkipsRouting = c.HostRouting && endpointsSkipRouting()
	return c, nil
}

// readNodeConfig waits while the agent is writing the header, which it does in place.
func readNodeConfig() (string, error) {
	const lastLine, patience = "\n// JSON_OUTPUT: ", 2 * time.Second
	for ; ; time.Sleep(10 * time.Millisecond) {
		header, err := regularfile.Read(nodeConfigFile)
		if err != nil || bytes.Contains(header, []byte(lastLine)) {
			return string(header), err
		}
		if info, err := os.Stat(nodeConfigFile); err != nil || time.Since(info.ModTime()).Abs() > patience {
			return string(header), err
		}
	}
}

// endpointsSkipRouting reads two endpoints' headers, since one may be the node's own, which
// says so even where the pods' do not.
func endpointsSkipRouting() bool {
	entries, _ := os.ReadDir(CiliumStateDir) // without it there is no endpoint
	read := 0
	for _, entry := range entries {
		header, err := regularfile.Read(filepath.Join(CiliumStateDir, entry.Name(), "ep_config.h"))
		if err != nil {
			continue
		}
		if !bytes.Contains(header, []byte("#define ENABLE_SKIP_FIB ")) {
			return false
		}
		if read++; read == 2 {
			break
		}
	}
	return read > 0
}

// IsCiliumProgram knows Cilium's BPF programs by their names, such as cil_from_netdev.
func IsCiliumProgram(name string) bool { return strings.HasPrefix(name, "cil_") }

func parseCilium(header string) Cilium {
	macros := map[string]string{}
	for line := range strings.Lines(header) {
		if definition, found := strings.CutPrefix(line, "#define "); found {
			name, value, _ := strings.Cut(strings.TrimSpace(definition), " ")
			macros[name] = value
		}
	}
	defined := func(name string) bool { return macros[name] != "" }
	c := Cilium{
		Present:     true,
		HostRouting: defined("ENABLE_HOST_ROUTING"),
		Balances:    defined("ENABLE_NODEPORT"),
		Encrypts:    defined("ENABLE_WIREGUARD") || defined("ENABLE_IPSEC"),
	}
	// The number has the address's bytes in memory order.
	if number, err := strconv.ParseUint(macros["IPV4_DIRECT_ROUTING"], 0, 32); err == nil && number != 0 {
		c.NodePortSources = append(c.NodePortSources, netip.AddrFrom4([4]byte(binary.NativeEndian.AppendUint32(nil, uint32(number)))))
	}
	if addr, ok := parseByteList(macros["IPV6_DIRECT_ROUTING"]); ok && addr.IsGlobalUnicast() {
		c.NodePortSources = append(c.NodePortSources, addr)
	}
	return c
}

// parseByteList reads an address from a C initialiser such as { .addr = { 0x20, 0x1, ... } }.
func parseByteList(initialiser string) (netip.Addr, bool) {
	var octets []byte
	for word := range strings.FieldsSeq(strings.NewReplacer(",", " ", "{", " ", "}", " ").Replace(initialiser)) {
		if b, err := strconv.ParseUint(word, 0, 8); err == nil {
			octets = append(octets, byte(b))
		}
	}
	return netip.AddrFromSlice(octets)
}
