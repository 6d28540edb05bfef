// Package badinput_test gives every plugin and command the same kinds of bad
// input, and expects a clear error with no panic and no wait.
package badinput_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/causeway-cni/causeway/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	ipamKeys = `"ipam": {"type": "causeway-ipam", "subnet": "10.42.1.0/24"}`
	leaseDir = "/var/lib/cni/networks/net/"

	// hangLimit is how long a program may run before the test calls it hung.
	hangLimit = 20 * time.Second
)

// pluginKeys holds a valid config for each plugin.
var pluginKeys = map[string]string{
	"causeway-veth":   ipamKeys,
	"causeway-ipam":   ipamKeys,
	"causeway-remap":  `"localCIDRs": ["10.42.0.0/16"]`,
	"causeway-egress": `"localCIDRs": ["10.42.0.0/16"]`,
}

// node is a node with one pod, which causeway-veth has attached.
type node struct {
	*lab.Node
	t          *testing.T
	pod        *lab.Pod
	prevResult string // the key and its value
}

func newNode(t *testing.T) *node {
	t.Parallel()
	n := &node{Node: lab.New(t).Node("node"), t: t}
	n.pod = n.Pod("pod")
	result, err := n.Call("causeway-veth", "ADD", config("causeway-veth", ipamKeys), n.pod)
	if err != nil {
		t.Fatal(err)
	}
	n.prevResult = `"prevResult": ` + string(result)
	return n
}

func config(plugin string, keys ...string) string {
	return `{"cniVersion": "1.1.0", "name": "net", "type": "` + plugin + `", ` + strings.Join(keys, ", ") + "}"
}

// run returns a command's output and exit status, and fails the test if it hangs.
func (n *node) run(cmd *lab.Cmd, limit time.Duration) (output string, status int) {
	n.t.Helper()
	var out strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &out, time.Second
	if err := cmd.Start(); err != nil {
		n.t.Fatal(err)
	}
	killer := time.AfterFunc(limit, func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait() // the exit status says enough
	if !killer.Stop() {
		n.t.Fatalf("%s was still running after %s", cmd, limit)
	}
	return out.String(), cmd.ProcessState.ExitCode()
}

// expectError runs a plugin, which must fail with a CNI error that has want in it.
func (n *node) expectError(cmd *lab.Cmd, code uint, want string) {
	n.t.Helper()
	out, status := n.run(cmd, hangLimit)
	var reported types.Error
	_, object, _ := strings.Cut(out, "{\n") // a line of the log may come first
	err := json.Unmarshal([]byte("{"+object), &reported)
	if err != nil || status != 1 || reported.Code != code || !strings.Contains(reported.Msg, want) {
		n.t.Errorf("%s %v: want code %d and %q, got status %d and:\n%s", cmd, cmd.Env[len(cmd.Env)-3:], code, want, status, out)
	}
}

func (n *node) expectSuccess(cmd *lab.Cmd) {
	n.t.Helper()
	if out, status := n.run(cmd, hangLimit); status != 0 {
		n.t.Errorf("%s: status %d:\n%s", cmd, status, out)
	}
}
