package conflist

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/causeway-cni/causeway/internal/file/textfile"
)

// IsMultus reports whether the chain begins with Multus, thin or thick.
func (n *Network) IsMultus() bool {
	return len(n.Plugins) > 0 && (n.Plugins[0].Type == "multus" || n.Plugins[0].Type == "multus-shim")
}

// Follow returns the chain that an entry of dir gives a pod: its own or, if it is
// Multus, that of Multus's default network. The result's File is a path to open.
// The entry must have a Network.
func (r *Runtime) Follow(dir ConfDir, e Entry) (*Network, error) {
	n := *e.Network
	n.File = filepath.Join(dir.Path, e.Name)
	if !n.IsMultus() {
		return &n, nil
	}
	var multus struct {
		ClusterNetwork, ConfDir string
		Delegates               []json.RawMessage
	}
	err := json.Unmarshal(n.Plugins[0].Config, &multus)
	var delegate *Network
	switch {
	case err != nil:
	case multus.ClusterNetwork != "":
		delegate, err = r.clusterNetwork(multus.ClusterNetwork, cmp.Or(multus.ConfDir, "/etc/cni/multus/net.d"), dir)
	case len(multus.Delegates) > 0:
		delegate, err = parseDelegate(n.File, multus.Delegates[0])
	default:
		err = errors.New("it has neither clusterNetwork nor delegates")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: find Multus's default network: %w", n.File, err)
	}
	return delegate, nil
}

// parseDelegate tells a list from one plugin by its keys, as Multus does.
func parseDelegate(path string, data []byte) (*Network, error) {
	var keys struct{ Plugins json.RawMessage }
	_ = json.Unmarshal(data, &keys) // parse says what is wrong
	f := File{Name: "delegate.conf", Data: data}
	if keys.Plugins != nil {
		f.Name += "list"
	}
	n, err := Rules{}.parse(f, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	n.File = path
	return n, nil
}

// clusterNetwork resolves Multus's key of that name: a file, a directory, or the
// name of a network in Multus's own directory.
func (r *Runtime) clusterNetwork(value, ownDir string, dir ConfDir) (*Network, error) {
	node := Discovery{Root: r.root}
	name, path := value, node.path(ownDir)
	if strings.Contains(value, "/") {
		// The thick plugin's daemon writes the path as its own container sees it.
		name, path = "", node.path(value)
		for _, other := range []string{node.path(strings.TrimPrefix(value, "/host")), filepath.Join(dir.Path, filepath.Base(value))} {
			if !exists(path) && strings.HasPrefix(value, "/host/") {
				path = other
			}
		}
		if loadable(filepath.Base(path)) {
			data, err := textfile.ReadRaw(path, maxFileSize)
			if err != nil {
				return nil, err
			}
			return parseDelegate(path, data)
		}
	}
	files, err := ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, e := range Predict(files, Rules{}).Entries {
		if e.Network != nil && (name == "" || name == e.Network.Name) {
			e.Network.File = filepath.Join(path, e.Name)
			return e.Network, nil
		}
	}
	return nil, fmt.Errorf("clusterNetwork %q is not in %s, so it may be a NetworkAttachmentDefinition", value, path)
}
