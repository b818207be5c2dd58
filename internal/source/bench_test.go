package source

import (
	"fmt"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

// BenchmarkSource times each step on trees of growing size. For the patches it
// takes the worst case, in which a third of the files each change, go or come.
func BenchmarkSource(b *testing.B) {
	for _, n := range []int{1_000, 10_000, 100_000} {
		b.Run(fmt.Sprintf("files=%d", n), func(b *testing.B) {
			dir := b.TempDir()
			testkit.LargeRepository(b, dir, n, files{".gitattributes": "*0.txt text\n"})
			b.Run("resolve and pack", func(b *testing.B) {
				for b.Loop() {
					_, _, err := resolve(b, dir, gate.Source{Exclude: []string{"*7.txt"}}).Pack(b.Context())
					must(b, err)
				}
			})
			snap, r := resolve(b, dir, gate.Source{}), &runner{}
			for i := range n {
				path, f := testkit.LargePath(i), file{gate.ModeFile, fmt.Sprintln("new", i)}
				switch i % 3 {
				case 1:
					f = file{}
				case 2:
					path = "new/" + path
				}
				r.report(snap, path, f)
			}
			var p *Patch
			b.Run("build", func(b *testing.B) {
				for b.Loop() {
					var err error
					p, err = r.build(b, snap)
					must(b, err)
				}
			})
			b.Run("read", func(b *testing.B) {
				for b.Loop() {
					_, err := snap.ReadPatch(b.Context(), gate.Patch{File: p.File})
					must(b, err)
				}
			})
		})
	}
}
