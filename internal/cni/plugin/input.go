package plugin

import (
	"cmp"
	"os"
	"runtime"

	"github.com/containernetworking/cni/pkg/skel"

	"github.com/causeway-cni/causeway/internal/cni/cnierr"
	"github.com/causeway-cni/causeway/internal/cni/cniresult"
	"github.com/causeway-cni/causeway/internal/file/regularfile"
)

// checkInput refuses what no plugin can use, before the plugin changes anything.
// It never refuses a DEL, which must release what it can.
func checkInput(verb string, args *skel.CmdArgs) error {
	netnsErr := checkNetNS(args.Netns)
	switch verb {
	case "ADD", "CHECK":
		return cmp.Or(netnsErr, cniresult.CheckPrevious(args.StdinData))
	case "DEL":
		if netnsErr != nil {
			// Treat the namespace as gone. Otherwise skel opens the path after the
			// DEL, here and in a delegated plugin, and a FIFO blocks it.
			args.Netns = ""
			return os.Unsetenv("CNI_NETNS")
		}
	}
	return nil
}

// checkNetNS refuses a FIFO, a device or a directory. It does not require a
// namespace, because IPAM is also called with a made-up name or /dev/null.
func checkNetNS(path string) error {
	if runtime.GOOS == "windows" { // where CNI_NETNS is a GUID
		return nil
	}
	if err := regularfile.Check(path); err != nil {
		return cnierr.NetNS("CNI_NETNS: %w: pass the path of the pod's network namespace", err)
	}
	return nil
}
