package veth

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/cni/cniresult"
)

// delegate is the name of an IPAM plugin in CNI_PATH. The CNI library's invoke
// package could run it, but brings OpenTelemetry and net/http, which every
// start of the plugin would pay for.
type delegate string

func (delegate) pool([]byte) (pool, error) { return pool{}, nil }

func (delegate) superseded(*skel.CmdArgs) bool { return false }

func (d delegate) add(args *skel.CmdArgs) (*types100.Result, error) {
	out, err := d.run("ADD", args)
	if err != nil {
		return nil, err
	}
	spec, _ := new(version.ConfigDecoder).Decode(args.StdinData) // skel has read it before
	result, err := cniresult.Parse(spec, out)
	if err != nil {
		return nil, fmt.Errorf("IPAM plugin %s: read its result %q: %w", d, out, err)
	}
	return result, nil
}

func (d delegate) del(args *skel.CmdArgs) error    { return d.tell("DEL", args) }
func (d delegate) check(args *skel.CmdArgs) error  { return d.tell("CHECK", args) }
func (d delegate) gc(args *skel.CmdArgs) error     { return d.tell("GC", args) }
func (d delegate) status(args *skel.CmdArgs) error { return d.tell("STATUS", args) }

func (d delegate) tell(verb string, args *skel.CmdArgs) error {
	if d == "" { // ADD refuses such a config, so DEL and GC have nothing to release
		return nil
	}
	_, err := d.run(verb, args)
	return err
}

func (d delegate) run(verb string, args *skel.CmdArgs) ([]byte, error) {
	path, err := d.find(args.Path)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "CNI_COMMAND="+verb), bytes.NewReader(args.StdinData), os.Stderr
	// If the runtime kills us, the plugin must not take an address after the DEL that follows.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.Output()
	if err == nil {
		return out, nil
	}
	if reported := new(types.Error); json.Unmarshal(out, reported) == nil && reported.Msg != "" {
		return nil, fmt.Errorf("IPAM plugin %s: %w", d, reported)
	}
	return nil, fmt.Errorf("IPAM plugin %s: %w, with the output %q", d, err, out)
}

func (d delegate) find(cniPath string) (string, error) {
	if !strings.Contains(string(d), "/") {
		for _, dir := range filepath.SplitList(cniPath) {
			if path, err := exec.LookPath(dir + "/" + string(d)); dir != "" && err == nil {
				return path, nil
			}
		}
	}
	return "", cnierr.Config("ipam.type: %q is no plugin in CNI_PATH (%s): install it there, or write %q", string(d), cniPath, ownIPAM)
}
