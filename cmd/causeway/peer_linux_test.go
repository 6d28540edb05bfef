package main

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/causeway-cni/causeway/pkg/peer"
)

func TestEditsThroughDifferentLinksAreAllKept(t *testing.T) {
	t.Chdir(t.TempDir())
	// Neither the file nor its directory exists yet, so every link dangles at first.
	for link, target := range map[string]string{"link.json": "real/peers.json", "chain.json": "link.json", "dir": "real"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	names := []string{"link.json", "chain.json", "dir/peers.json", "real/peers.json"}
	const edits = 24
	var running sync.WaitGroup
	for i := range edits {
		running.Go(func() {
			expect(t, fmt.Sprintf("peer add p%d --peers-file %s --local-cidr 10.42.0.0/16 --remote 10.42.0.0/24 --vni %d --endpoint 192.0.2.77",
				i, names[i%len(names)], 100+i), 0)
		})
	}
	running.Wait()
	for _, name := range names {
		if specs, err := peer.ReadFile(name); len(specs) != edits {
			t.Errorf("%s has %d of %d peers: %v", name, len(specs), edits, err)
		}
	}
}

// JSON would store another path in its place.
func TestPeerAddRefusesAKeyPathThatIsNotUTF8(t *testing.T) {
	line := "peer add b --local-cidr 10.42.0.0/16 --remote 10.71.0.0/18 --listen-port 51820 --private-key-file /etc/\xff.key " +
		"--public-key xTIBA5rboUvnH4htodjb6e697QjLERt1NAB4mZqp8Dg= --peers-file " + t.TempDir() + "/peers.json"
	expect(t, line, 1, "privateKeyFile", "UTF-8")
}
