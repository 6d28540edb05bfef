package doctor

import (
	"github.com/causeway-cni/causeway/conflist"
	"github.com/causeway-cni/causeway/internal/diagnose/disk"
)

func init() { networkChecks = append(networkChecks, checkDisks) }

func checkDisks(_ *node, network *conflist.Network) (findings []Finding) {
	for _, fault := range disk.Find(disk.Dirs(network), disk.Read) {
		id, severity := "disk-unwritable", Error
		if fault.Condition == disk.NearlyFull {
			id, severity = "disk-nearly-full", Warning
		}
		findings = append(findings, about(id, severity, "", "%s", fault.Message()).fix("%s", fault.Fix()))
	}
	return findings
}
