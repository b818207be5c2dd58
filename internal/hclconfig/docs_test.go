package hclconfig_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestEveryExampleIsValid(t *testing.T) {
	root := testkit.ModuleRoot(t)
	paths, _ := filepath.Glob(filepath.Join(root, "*.hcl"))
	err := filepath.WalkDir(filepath.Join(root, "examples"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".hcl" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) < 4 {
		t.Fatalf("found %d examples: %v", len(paths), err)
	}
	for _, path := range paths {
		if file, err := hclconfig.Load(path, hclconfig.Options{Inspect: true}); err != nil {
			t.Error(err)
		} else if len(file.Warnings) > 0 {
			t.Error(file.Warnings)
		}
		if before, after, _ := hclconfig.Format(path); string(before) != string(after) {
			t.Errorf("%s is not formatted", path)
		}
	}
}

// TestEveryGateFileInTheDocsIsValid gives a snippet of hosts or variables a gate
// to stand beside. Parts of a gate need only parse.
func TestEveryGateFileInTheDocsIsValid(t *testing.T) {
	root := testkit.ModuleRoot(t)
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern))
		pages = append(pages, found...)
	}
	whole := 0
	for _, page := range pages {
		for _, match := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
			src, dir := match[1], t.TempDir()
			for _, name := range regexp.MustCompile(`(?:task_file += |file\()"([^"$]+)"`).FindAllStringSubmatch(src, -1) {
				testkit.Write(t, dir, name[1], "text")
			}
			_, _, err := hclconfig.Format(testkit.Write(t, dir, "gate.hcl", src))
			var kinds string
			for _, header := range regexp.MustCompile(`(?m)^\w+`).FindAllString(src, -1) {
				kinds += header + " "
			}
			if regexp.MustCompile(`^((variable|locals|host|gate) )+$`).MatchString(kinds) {
				if strings.Contains(kinds, "gate") {
					whole++
				} else {
					src += "host \"local\" \"beside\" {}\n" + inGate("host = host.local.beside")
				}
				_, err = hclconfig.Load(testkit.Write(t, dir, "gate.hcl", src), hclconfig.Options{Inspect: true})
			}
			if err != nil {
				t.Errorf("%s:\n%s\n%v", page, src, err)
			}
		}
	}
	if whole < 3 {
		t.Errorf("found %d whole gate files", whole)
	}
}

// These are the example files of the first release, and must never be edited.
func TestReleasedGateFilesStillLoad(t *testing.T) {
	paths, _ := filepath.Glob("testdata/released/examples/*/gate.hcl")
	if len(paths) < 10 {
		t.Fatalf("found only %q", paths)
	}
	for _, path := range append(paths, "testdata/released/gate.hcl") {
		if file, err := hclconfig.Load(path, hclconfig.Options{Inspect: true}); err != nil || len(file.Gates) == 0 {
			t.Errorf("%s: %v", path, err)
		}
	}
}
