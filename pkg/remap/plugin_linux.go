package remap

import (
	"github.com/containernetworking/cni/pkg/skel"

	engine "github.com/causeway-cni/causeway/internal/remap"
)

// Add is the CNI verb ADD. It prints the result.
func Add(args *skel.CmdArgs) error { return engine.Add(args) }

// Check is the CNI verb CHECK. It compares the kernel with the peers last applied.
func Check(args *skel.CmdArgs) error { return engine.Check(args) }

// Del is the CNI verb DEL. It succeeds whatever it finds.
func Del(args *skel.CmdArgs) error { return engine.Del(args) }

// GC is the CNI verb GC. It forgets the attachments that the runtime does not list.
func GC(args *skel.CmdArgs) error { return engine.GC(args) }

// Ready is the CNI verb STATUS. It fails only if ADD would refuse the config.
func Ready(args *skel.CmdArgs) error { return engine.Ready(args) }
