package plugin

import (
	"slices"

	"github.com/containernetworking/cni/pkg/types"
)

// ValidAttachments returns what the config of a GC call says to keep.
func ValidAttachments(conf []byte) ([]types.GCAttachment, error) {
	var lists struct {
		Valid []types.GCAttachment `json:"cni.dev/valid-attachments"`
		Draft []types.GCAttachment `json:"cni.dev/attachments"` // the key's name in the first text of CNI 1.1
	}
	if err := DecodeConfig(conf, &lists); err != nil {
		return nil, err
	}
	return slices.Concat(lists.Valid, lists.Draft), nil
}
