package plugin

import (
	"slices"

	"github.com/containernetworking/cni/pkg/types"

	"github.com/causeway-cni/causeway/internal/cni/cnicache"
	"github.com/causeway-cni/causeway/internal/cni/cnierr"
)

// ValidAttachments returns the attachments that a GC call must keep: those that it
// lists, and the running ones that the runtime added through another network.
//
// A runtime lists an attachment only for the network that it called. Behind Multus
// that is Multus's, and CRI-O tells the delegate that none of its pods is valid.
func ValidAttachments(conf []byte) ([]types.GCAttachment, error) {
	var lists struct {
		Name  string               `json:"name"`
		Valid []types.GCAttachment `json:"cni.dev/valid-attachments"`
		Draft []types.GCAttachment `json:"cni.dev/attachments"` // the key's name in the first published version of CNI 1.1
	}
	if err := DecodeConfig(conf, &lists); err != nil {
		return nil, err
	}
	kept := slices.Concat(lists.Valid, lists.Draft)
	for i, a := range kept {
		// Such an entry matches nothing, so GC would remove the pod that it stood for.
		if a.ContainerID == "" || a.IfName == "" {
			return nil, cnierr.Config(`cni.dev/valid-attachments[%d] is null or incomplete: give its "containerID" and "ifname"`, i)
		}
	}
	for _, a := range cnicache.Running(cnicache.Dir) {
		if a.Network != lists.Name && a.ContainerID != "" && a.IfName != "" {
			kept = append(kept, types.GCAttachment{ContainerID: a.ContainerID, IfName: a.IfName})
		}
	}
	return kept, nil
}
