package shellword

import (
	"os/exec"
	"testing"
)

func TestAShellReadsTheWordBack(t *testing.T) {
	for _, text := range []string{"", "eth0.7", "my context", "it's", "$HOME", "*", "~", "a;b", "a\nb", `C:\Users\me`} {
		out, err := exec.Command("sh", "-c", "printf '[%s]' "+Quote(text)).Output()
		if err != nil || string(out) != "["+text+"]" {
			t.Errorf("%q is written %s, and read as %s: %v", text, Quote(text), out, err)
		}
	}
	if name := "arn:aws:eks:eu-west-1:1:cluster/lab"; Quote(name) != name {
		t.Errorf("%s needs no quotes", Quote(name))
	}
}
