package plugin

import "testing"

func TestGCKeepsWhatEitherKeyLists(t *testing.T) {
	const list = `[{"containerID": "a", "ifname": "eth0"}]`
	for _, key := range []string{"cni.dev/valid-attachments", "cni.dev/attachments"} {
		kept, err := ValidAttachments([]byte(`{"` + key + `": ` + list + `}`))
		if err != nil || len(kept) != 1 || kept[0].ContainerID != "a" || kept[0].IfName != "eth0" {
			t.Errorf("%s: got %v, %v", key, kept, err)
		}
	}
	if kept, err := ValidAttachments([]byte(`{"cni.dev/valid-attachments": 7}`)); err == nil {
		t.Errorf("a number gave %v", kept)
	}
}
