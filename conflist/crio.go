package conflist

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
)

// readCRIO reads crio.conf and then every drop-in, in the order of their names.
func (d Discovery) readCRIO(r *Runtime, place installation) error {
	var paths []string
	if exists(place.config) {
		paths = append(paths, place.config)
	}
	if exists(place.dropIns) {
		err := filepath.WalkDir(place.dropIns+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("CRI-O's config: %w", err)
		}
	}
	var s settings
	var confDir string
	var binDirs []string
	for _, path := range paths {
		t, err := r.readTOML(path)
		if err != nil {
			return fmt.Errorf("CRI-O's config: %w", err)
		}
		network := subtable(t, "crio", "network")
		confDir = s.text(network, "network_dir", confDir)
		r.DefaultNetwork = s.text(network, "cni_default_network", r.DefaultNetwork)
		if network["plugin_dirs"] != nil {
			binDirs = s.list(network, "plugin_dirs")
		}
		if s.err != nil {
			return fmt.Errorf("%s: %w", path, s.err)
		}
	}
	r.ConfDirs = []ConfDir{{Path: d.path(cmp.Or(confDir, "/etc/cni/net.d")), MaxConfNum: 1}}
	r.BinDirs = d.paths(binDirs)
	if len(r.BinDirs) == 0 {
		r.BinDirs = []string{d.path("/opt/cni/bin")}
	}
	return nil
}
