package hns

import (
	"os"
	"testing"
)

func TestANullInAResultIsAnError(t *testing.T) {
	m := newMachine(t, "Overlay")
	m.must(os.Chmod(m.write("script", "#!/bin/sh\necho '{\"ips\": [null]}'\n"), 0o700))
	m.ipam["type"] = "script"
	args := m.args("a")
	args.Path = m.dir
	_, err := m.Add(args)
	fails(t, err, 999, "IPAM plugin script", "ips[0] is null")

	m.set(`{"prevResult": {"ips": [null]}}`)
	fails(t, m.check(m.args("a")), 7, "prevResult: ips[0] is null")
}
