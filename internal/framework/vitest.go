package framework

import (
	_ "embed"

	"gatekeeper/internal/framework/jssource"
)

var (
	//go:embed js/vitest.cjs
	vitestAttach []byte
	//go:embed js/vitest-reporter.cjs
	vitestReporter []byte
)

func init() {
	frameworks["vitest"] = javaScript{
		title: "Vitest",
		usual: Usual{
			Run:   "npx --no-install vitest run",
			Paths: jsPaths([]string{"*.test-d", "vitest.config", "vitest.*.config", "vitest.config.*", "vitest.workspace", "vitest.setup", "vitest-setup", "setupTests"}, "*.snap", "vitest.workspace.json"),
			Help:  `The command must run the vitest program, directly or through a script such as "npm test", and a setup must install it. It must not clear the environment or start a container.`,
		},
		attach:   vitestAttach,
		reporter: vitestReporter,
		dialect:  jssource.Vitest,
	}
}
