package firewall

import (
	"errors"
	"net/netip"

	"github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// inIPSet asks the kernel whether a set has an address. Listing the set would need
// the ipset program, which Calico keeps in its container.
func inIPSet(name string, addrs netip.Prefix) truth {
	if !addrs.IsSingleIP() {
		return maybe
	}
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return maybe
	}
	defer conn.Close()
	const ipv4Attr, ipv6Attr = 1, 2 // IPSET_ATTR_IPADDR_IPV4 and IPSET_ATTR_IPADDR_IPV6
	family := uint16(ipv4Attr)
	if addrs.Addr().Is6() {
		family = ipv6Attr
	}
	query := netlink.NewAttributeEncoder()
	query.Uint8(nl.IPSET_ATTR_PROTOCOL, nl.IPSET_PROTOCOL)
	query.String(nl.IPSET_ATTR_SETNAME, name)
	query.Nested(nl.IPSET_ATTR_DATA, func(data *netlink.AttributeEncoder) error {
		data.Nested(nl.IPSET_ATTR_IP, func(ip *netlink.AttributeEncoder) error {
			ip.Bytes(family|unix.NLA_F_NET_BYTEORDER, addrs.Addr().AsSlice())
			return nil
		})
		return nil
	})
	encoded, err := query.Encode()
	if err != nil {
		return maybe
	}
	_, err = conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.NFNL_SUBSYS_IPSET<<8 | nl.IPSET_CMD_TEST, Flags: netlink.Request | netlink.Acknowledge},
		Data:   append([]byte{unix.AF_INET, unix.NFNETLINK_V0, 0, 0}, encoded...),
	})
	switch {
	case err == nil:
		return always
	case errors.Is(err, unix.Errno(nl.IPSET_ERR_EXIST)):
		return never
	}
	return maybe
}
