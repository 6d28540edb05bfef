package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/causeway-cni/causeway/e2e/lab"
)

// logsEnv names a directory that receives the whole output of every daemon.
const logsEnv = "CAUSEWAY_LOGS"

type daemon struct {
	*lab.Process
	host *lab.Node
	name string
}

// start runs a daemon, which finds the programs beside it first. Of the test's
// environment it gets only PATH, so no proxy setting or kubeconfig of the user's.
func (c *Cluster) start(host *lab.Node, program string, args ...string) *lab.Process {
	c.tb.Helper()
	return c.startWith(nil, host, program, args...)
}

func (c *Cluster) startWith(variables []string, host *lab.Node, program string, args ...string) *lab.Process {
	c.tb.Helper()
	cmd := host.Command(program, args...)
	cmd.Env = append([]string{"PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH"), "HOME=/run"}, variables...)
	p := cmd.Background()
	c.daemons = append(c.daemons, daemon{p, host, filepath.Base(program)})
	return p
}

// stop ends a host's daemons and reports their logs.
func (c *Cluster) stop(host *lab.Node) {
	c.daemons = slices.DeleteFunc(c.daemons, func(d daemon) bool {
		if d.host == host {
			d.Close()
			c.report(host.Name+"-"+d.name, d.Output())
		}
		return d.host == host
	})
}

// report keeps a log if the user asked for that, and shows its end if the test
// failed.
func (c *Cluster) report(name, log string) {
	if dir := os.Getenv(logsEnv); dir != "" {
		if err := appendFile(filepath.Join(dir, name+".log"), log); err != nil {
			c.tb.Logf("%s: %v", logsEnv, err)
		}
		return
	}
	if t, ok := c.tb.(interface{ Failed() bool }); ok && t.Failed() {
		lines := strings.Split(strings.TrimSpace(log), "\n")
		c.tb.Logf("the end of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-12):], "\n"))
	}
}

func appendFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(text)
	return err
}
