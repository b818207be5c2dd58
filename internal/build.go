// Package internal identifies the build of the runner that this program holds.
package internal

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"
)

// runnerSource holds every package that the runner is made of.
//
//go:embed runner/*.go runner/*/*.go gate/*.go git/*.go glob/*.go provider/*.go receipt/*.go redact/*.go scratch/*.go
var runnerSource embed.FS

// BuildCommand is the runner's hidden subcommand that prints its [RunnerBuild].
const BuildCommand = "__build"

// RunnerBuild returns a hash of the runner's source. It is the same for every
// system and architecture, and however the program was built or installed.
var RunnerBuild = sync.OnceValue(func() string { return hashSource(runnerSource) })

func hashSource(source fs.FS) string {
	sum := sha256.New()
	_ = fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, _ error) error { // Embedded files can always be read.
		if !entry.IsDir() && !strings.HasSuffix(path, "_test.go") && !strings.HasPrefix(entry.Name(), ".") {
			text, _ := fs.ReadFile(source, path)
			fmt.Fprintf(sum, "%s %d\n", path, len(text))
			sum.Write(text)
		}
		return nil
	})
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}
