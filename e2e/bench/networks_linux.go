package main

import (
	"fmt"
	"slices"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// networksThenOurs returns count networks. The last is the one that carries the traffic.
func networksThenOurs(count int) string { return spacedNetworks(count-1) + "," + mapping4 }

func remapPlugin(peer string) string {
	return fmt.Sprintf(`, {"type": "causeway-remap", "localCIDRs": [%s], "peers": [%s]}`, local4, peer)
}

func (b *bench) vxlanPath(networks int) *path {
	return b.newPath(fmt.Sprint(networks, " networks"), farPod, "10.71.2.2", func(_ *lab.Node, other string) string {
		return remapPlugin(peer(0, other, networksThenOurs(networks)))
	})
}

// routePath has a peer on the client's node only. The other node is its router.
func (b *bench) routePath(networks int) *path {
	return b.newPath(fmt.Sprint(networks, " networks"), farPod, nodeAddr, func(_ *lab.Node, other string) string {
		if other == nodeAddr {
			return ""
		}
		return remapPlugin(fmt.Sprintf(`{"name": "partner", "networks": [%s], "route": {"dev": "eth0", "via": %q}}`, networksThenOurs(networks), other))
	})
}

// packetCost returns a part that compares what a packet costs with 5,000 networks and with 65.
func packetCost(kind string, newPath func(b *bench, networks int) *path) func(*bench) {
	return func(b *bench) {
		const rounds = 60
		few, many := newPath(b, 65), newPath(b, 5000)
		rows := [][]string{{"workload", few.name, many.name, "ratio"}}
		for _, load := range append(slices.Clone(workloads), icmpErrors) {
			load.measure(b, rounds, few, many)
			ratio := few.times[load.name].overByRound(many.times[load.name])
			rows = append(rows, []string{load.name, load.rate(few), load.rate(many), fmt.Sprintf("%.3f", ratio)})
			atLeast(fmt.Sprintf("%s to a %s peer, 5000 networks against 65", load.name, kind), ratio, 0.95)
		}
		printTable("Pod to pod through a "+kind+" peer, on one CPU", rows)
	}
}
