package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// outsideModule returns a copy of testdata/outside as a module whose path gives
// it no access to Causeway's internal packages.
func outsideModule(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/outside")); err != nil {
		t.Fatal(err)
	}
	// Causeway's own requirements are the ones that the module cache is sure to have.
	const module = "github.com/causeway-cni/causeway"
	root := must(filepath.Abs("../.."))
	goMod := strings.Replace(string(must(os.ReadFile(root+"/go.mod"))), "module "+module, "module example.com/outside", 1)
	goMod += "\nrequire " + module + " v0.0.0\n\nreplace " + module + " => " + root + "\n"
	for name, data := range map[string][]byte{"go.mod": []byte(goMod), "go.sum": must(os.ReadFile(root + "/go.sum"))} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAnotherModuleCanUseErrorCodesAndNewNode(t *testing.T) {
	dir := outsideModule(t)
	goCommand := func(goos string, args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS="+goos, "CGO_ENABLED=0")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("GOOS=%s go %v: %v\n%s", goos, args, err, out)
		}
		return string(out)
	}
	if got, want := goCommand("", "run", "./codes"), "7 11 50\n"; !strings.HasSuffix(got, want) {
		t.Errorf("the program read the codes %q, want %q", got, want)
	}
	goCommand("windows", "build", "./node")
}
