package framework

import (
	"fmt"
	"strings"
)

func init() { frameworks["cargo"] = cargoTest{} }

// cargoTest is the cargo test command.
type cargoTest struct{}

const (
	// cargoDocs ends the class of a package's documentation tests.
	cargoDocs = "::(doc)"
	// cargoWhole names the entry for a test binary as a whole: one with a
	// harness of its own, or one that failed outside its tests.
	cargoWhole = "(whole binary)"
)

func (cargoTest) Usual() Usual {
	return Usual{
		Run: "cargo test --workspace",
		Paths: []string{
			"**/tests/**/*.*", "!**/src/**/*.*", "!Cargo.toml", "!Cargo.lock",
			"**/.cargo/config.toml", "**/.cargo/config",
		},
		Help: `the command must run "cargo test", and must call cargo by that name and not by a path, as in run = "cargo test --workspace"`,
	}
}

func (cargoTest) Prepare(run Run) Prepared {
	var only strings.Builder
	for _, test := range run.Only {
		if test.LoadFailure || test.Name == cargoWhole {
			return prepareShim(run, "cargo", "")
		}
		pkg, _, _ := strings.Cut(test.Class, "::")
		if strings.HasSuffix(test.Class, cargoDocs) {
			// rustdoc splits a filter at spaces, so the item's name has to do.
			fmt.Fprintf(&only, "%s rustdoc %s\n", pkg, test.Native[strings.LastIndex(test.Native, " ")+1:])
		} else {
			fmt.Fprintf(&only, "%s runner %s\n", pkg, test.Name)
		}
	}
	return prepareShim(run, "cargo", only.String())
}
