// Package security_test holds docs/security.md to the product. Most of the tests that the
// page names are in other packages; those that need a cluster of their own are here.
package security_test

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../"

// rows returns the cells of the page's tables whose last column has the given heading.
func rows(t *testing.T, heading string) (rows [][]string) {
	page, err := os.ReadFile(root + "docs/security.md")
	if err != nil {
		t.Fatal(err)
	}
	for block := range strings.SplitSeq(strings.TrimSpace(string(page)), "\n\n") {
		if lines := strings.Split(block, "\n"); strings.HasSuffix(lines[0], "| "+heading+" |") {
			for _, line := range lines[2:] {
				rows = append(rows, strings.Split(strings.Trim(line, "| "), " | "))
			}
		}
	}
	if len(rows) == 0 {
		t.Fatalf("the page has no table with the column %s", heading)
	}
	return rows
}

// quoted returns the texts between backticks.
func quoted(cell string) (texts []string) {
	for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
		texts = append(texts, match[1])
	}
	return texts
}

func TestEachLineOfThePageNamesATestThatExists(t *testing.T) {
	var sources []string
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(root + path)
		sources = append(sources, string(source))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows(t, "Test") {
		names := quoted(row[len(row)-1])
		if len(names) == 0 {
			t.Errorf("no test is named for: %s", row[0])
		}
		for _, name := range names {
			function, step, _ := strings.Cut(name, "/")
			if !slices.ContainsFunc(sources, func(source string) bool {
				_, body, found := strings.Cut(source, "\nfunc "+function+"(t *testing.T)")
				body, _, _ = strings.Cut(body, "\n}\n")
				return found && strings.Contains(body, step)
			}) {
				t.Errorf("there is no test %s", name)
			}
		}
	}
}
