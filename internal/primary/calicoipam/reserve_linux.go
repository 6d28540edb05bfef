package calicoipam

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/containernetworking/cni/pkg/invoke"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"go4.org/netipx"

	"github.com/causeway-cni/causeway/internal/file/filelock"
	"github.com/causeway-cni/causeway/internal/file/rundir"
	"github.com/causeway-cni/causeway/internal/kernel/rtnl"
	"github.com/causeway-cni/causeway/internal/primary"
	"github.com/causeway-cni/causeway/pkg/prefix"
)

// PluginType is the IPAM plugin's "type" in Calico's conflist.
const PluginType = "calico-ipam"

// timeout bounds each call of the plugin, which waits for the API server.
const timeout = 15 * time.Second

// Keep makes a reservation if the node lacks an address in one of local's families, and releases it
// once the node has them all. config is that of Calico's plugin. Keep reports whether
// the addresses have changed.
func Keep(config []byte, binDirs []string, local []netip.Prefix) (changed bool, err error) {
	sources, err := ownSources(local)
	if err != nil {
		return false, err
	}
	lacking := slices.DeleteFunc(slices.Clone(local), func(cidr netip.Prefix) bool { return prefix.OfFamily(sources, cidr.Addr().Is6()).IsValid() })
	if _, found := primary.ReadReservation(); !found && len(lacking) == 0 {
		return false, nil
	}
	unlock, err := lock()
	if err != nil {
		return false, err
	}
	defer unlock.Close()
	old, found := primary.ReadReservation()
	if len(lacking) == 0 {
		return found, release(old)
	}
	next := primary.Reservation{ContainerID: "causeway-" + rand.Text(), Config: config}
	if next.Program, err = invoke.FindInPath(PluginType, binDirs); err != nil {
		return false, fmt.Errorf("reserve an address for the node: %w: name Calico's directory with --bin-dir", err)
	}
	if slices.ContainsFunc(old.Addresses, func(addr netip.Addr) bool { return prefix.AnyContains(lacking, addr) }) {
		return false, nil
	}
	if err := release(old); err != nil {
		return false, err
	}
	return true, reserve(next, lacking)
}

// Release gives the node's reservation back, if it has one. It forgets one that Calico fails
// to take, since Calico may be gone for good.
func Release() error {
	if _, found := primary.ReadReservation(); !found {
		return nil
	}
	unlock, err := lock()
	if err != nil {
		return err
	}
	defer unlock.Close()
	r, _ := primary.ReadReservation()
	err = release(r)
	if err != nil && len(r.Addresses) > 0 {
		err = fmt.Errorf("%w: if Calico is still in use, run calicoctl ipam release --ip=%s", err, r.Addresses[0])
	}
	return errors.Join(err, os.RemoveAll(filepath.Dir(primary.ReservationFile)))
}

func ownSources(local []netip.Prefix) ([]netip.Addr, error) {
	conn, err := rtnl.Open()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	addrs, err := conn.Addrs()
	if err != nil {
		return nil, err
	}
	return primary.Sources(conn, addrs, local)
}

func lock() (io.Closer, error) {
	path, err := rundir.Path("calico.lock")
	if err != nil {
		return nil, err
	}
	return filelock.Exclusive(path, 2*timeout)
}

// reserve writes the record first, so that a call which is cut short can be undone.
func reserve(r primary.Reservation, lacking []netip.Prefix) error {
	if err := write(r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	raw, err := invoke.ExecPluginWithResult(ctx, r.Program, r.Config, args("ADD", r), quietly())
	if err != nil {
		return fmt.Errorf("reserve an address for the node: %s: %w", r.Program, err)
	}
	result, err := types100.NewResultFromResult(raw)
	if err != nil {
		return fmt.Errorf("reserve an address for the node: the result of %s: %w", r.Program, err)
	}
	for _, ip := range result.IPs {
		addr, _ := netipx.FromStdIP(ip.Address.IP)
		r.Addresses = append(r.Addresses, addr)
	}
	if !slices.ContainsFunc(r.Addresses, func(addr netip.Addr) bool { return prefix.AnyContains(lacking, addr) }) {
		return errors.Join(fmt.Errorf("%s gives the node %v, and no address in %v: make localCIDRs match Calico's IP pools", PluginType, r.Addresses, lacking), release(r))
	}
	return write(r)
}

// release first takes the addresses out of the record, so that the node never goes on using
// one that a pod may get.
func release(r primary.Reservation) error {
	if r.ContainerID == "" {
		return nil
	}
	addresses := r.Addresses
	r.Addresses = nil
	if err := write(r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := invoke.ExecPluginWithoutResult(ctx, r.Program, r.Config, args("DEL", r), quietly()); err != nil {
		return fmt.Errorf("release the node's reservation %v: %s: %w", addresses, r.Program, err)
	}
	return rundir.Remove(primary.ReservationFile)
}

// args name no pod, so Calico's controllers do not collect the addresses as leaked. The plugin
// enters no namespace, but the CNI library in it refuses the one in which it runs.
func args(command string, r primary.Reservation) *invoke.Args {
	return &invoke.Args{Command: command, ContainerID: r.ContainerID, NetNS: os.DevNull, IfName: "node", Path: filepath.Dir(r.Program)}
}

// quietly runs the plugin without passing on its log.
func quietly() invoke.Exec {
	return &invoke.DefaultExec{RawExec: &invoke.RawExec{Stderr: &bytes.Buffer{}}}
}

// write keeps the record from other users, since Calico's config may hold a token.
func write(r primary.Reservation) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return rundir.Write(primary.ReservationFile, data)
}
