// Command demo shows two clusters with the same pod CIDR talking to each other,
// inside private namespaces. It fails if a packet goes anywhere unexpected.
//
//	       cluster lab-s                            cluster lab-t
//	client 10.127.66.35 -- node ==== VXLAN ==== node -- web  10.127.72.225
//	                  192.0.2.1            192.0.2.2 -- twin 10.127.66.35
package main

import (
	"fmt"

	"github.com/causeway-cni/causeway/e2e/lab"
)

const (
	webAddr, webMapped       = "10.127.72.225", "10.71.8.225"
	clientAddr, clientMapped = "10.127.66.35", "10.71.2.35"
)

// Both clusters load this file. Only the peer's name and address differ.
const conflist = `{
  "cniVersion": "1.0.0",
  "name": "causeway",
  "plugins": [
    {
      "type": "causeway-veth",
      "ipMasq": true,
      "ipam": { "type": "causeway-ipam", "ranges": [[{ "subnet": "10.127.64.0/18" }]] }
    },
    {
      "type": "causeway-remap",
      "localCIDRs": ["10.127.64.0/18", "10.70.0.0/16"],
      "peers": [
        {
          "name": %q,
          "networks": [
            { "remote": "10.127.64.0/18", "mapped": "10.71.0.0/18" },
            { "remote": "10.70.0.0/16", "mapped": "10.68.0.0/16" }
          ],
          "vxlan": { "vni": 7001, "endpoints": [{ "address": %q }] }
        }
      ]
    }
  ]
}`

type demo struct{ lab.TB }

// An attachedPod is a pod with the network that it was added to.
type attachedPod struct {
	*lab.Pod
	network *lab.Network
}

func (m attachedPod) String() string { return m.Node.Name + "/" + m.Name }

func main() { lab.Program(func(tb lab.TB) { demo{tb}.run() }) }

func (d demo) run() {
	l := lab.New(d)
	s, t := l.Node("lab-s"), l.Node("lab-t")
	l.Link(s.Port("eth0", "192.0.2.1/24"), t.Port("eth0", "192.0.2.2/24"))
	configS := fmt.Sprintf(conflist, "lab-t", "192.0.2.2")
	networkS, networkT := s.Network(configS), t.Network(fmt.Sprintf(conflist, "lab-s", "192.0.2.1"))
	fmt.Printf("\nClusters lab-s and lab-t both have the pod CIDR 10.127.64.0/18, and each sees the\n"+
		"other as 10.71.0.0/18. This is lab-s's whole configuration; lab-t's mirrors it.\n\n%s\n", configS)

	fmt.Print("\nAdding pods\n")
	client := d.add(networkS, "client", clientAddr)
	web := d.add(networkT, "web", webAddr)
	twin := d.add(networkT, "twin", clientAddr)

	fmt.Print("\nA request crosses to the other cluster\n")
	d.show(client, web, webMapped, clientMapped)
	fmt.Print("\nAnd one the other way\n")
	d.show(web, client, clientMapped, webMapped)
	fmt.Print("\nA pod reaches its twin, which has the same address\n")
	d.show(client, twin, clientMapped, clientMapped)

	fmt.Print("\nDeleting the pods\n")
	for _, m := range []attachedPod{client, web, twin} {
		d.remove(m)
	}
	for _, node := range []*lab.Node{s, t} {
		if leases := node.Glob("/var/lib/cni/networks/causeway/10.*"); len(leases) > 0 {
			d.Fatalf("%s still has the leases %v", node.Name, leases)
		}
	}
	fmt.Print("\nAll as expected. The clusters lived in private namespaces, which end with this program.\n")
}

func (d demo) cnitool(verb string, m attachedPod, opts ...lab.Option) {
	if out, err := m.network.Tool(verb, m.Pod, opts...).CombinedOutput(); err != nil {
		d.Fatalf("cnitool %s for %s: %v\n%s", verb, m, err, out)
	}
}

func (d demo) add(network *lab.Network, name, addr string) attachedPod {
	m := attachedPod{network.Node.Pod(name), network}
	d.cnitool("add", m, lab.Args("IP="+addr))
	fmt.Printf("  %s# CNI_ARGS=IP=%s cnitool add causeway %s\n", m.Node.Name, addr, m.Netns)
	if got := m.Addr().String(); got != addr {
		d.Fatalf("%s has the address %s, want %s", m, got, addr)
	}
	serveHTTP(m)
	return m
}

func (d demo) remove(m attachedPod) {
	d.cnitool("del", m)
	fmt.Printf("  %s# cnitool del causeway %s\n", m.Node.Name, m.Netns)
	if links := m.Links(); len(links) > 0 {
		d.Fatalf("%s still has the devices %v", m, links)
	}
	m.Delete()
}
