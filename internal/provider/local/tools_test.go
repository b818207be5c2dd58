package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/testkit"
)

func TestLocateShowsAnInstallationAndNothingElseOfTheOperators(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	program := func(name, script string, mode os.FileMode) {
		if err := os.Chmod(testkit.Write(t, home, name, "#!/bin/sh\n"+script), mode); err != nil {
			t.Fatal(err)
		}
	}
	program("sdk/bin/build", "", 0o755)
	program("sdk/lib/packages/cli.js", "", 0o755)
	program("sdk/etc/token", "", 0o644)
	program(".cargo/bin/ripgrep", "", 0o755)
	program(".cargo/bin/private", "", 0o700)
	program(".cargo/bin/rustc", `echo "$HOME/.rustup/stable"`, 0o755)
	program(".rustup/stable/bin/rustc", "", 0o755)
	if err := os.Symlink("../lib/packages/cli.js", filepath.Join(home, "sdk/bin/cli")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", home+"/sdk/bin:"+home+"/.cargo/bin")

	for name, want := range map[string]string{
		"build":   "{~/sdk/bin [~/sdk/bin ~/sdk/lib]}",
		"cli":     "{~/sdk/bin [~/sdk/bin ~/sdk/lib]}",
		"ripgrep": "{~/.cargo/bin [~/.cargo/bin/ripgrep]}",
		"rustc":   "{~/.rustup/stable/bin [~/.rustup/stable/bin]}",
		"private": "a room's user could not read ~/.cargo/bin/private",
		"absent":  `tools names "absent", which is not on PATH`,
	} {
		found, err := Locate(t.Context(), name, home)
		got := fmt.Sprint(found)
		if err != nil {
			got = err.Error()
		}
		if got = strings.ReplaceAll(got, home, "~"); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
