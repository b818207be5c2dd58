package framework

import (
	_ "embed"

	"gatekeeper/internal/framework/jssource"
)

var (
	//go:embed js/jest.cjs
	jestAttach []byte
	//go:embed js/jest-reporter.cjs
	jestReporter []byte
)

func init() {
	frameworks["jest"] = javaScript{
		title: "Jest",
		usual: Usual{
			Run:   "npx --no-install jest",
			Paths: jsPaths([]string{"test", "spec", "*.e2e-spec", "jest.config", "jest.*.config", "jest.config.*", "jest.setup", "jest-setup", "setupTests"}, "*.snap", "jest.config.json"),
			Help:  `The command must run Jest, directly or through a script such as "npm test", and a setup must install it. It must not clear the environment or start a container.`,
		},
		attach:   jestAttach,
		reporter: jestReporter,
		dialect:  jssource.Jest,
	}
}
