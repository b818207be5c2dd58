package framework

import (
	_ "embed"

	"gatekeeper/internal/framework/jssource"
)

var (
	//go:embed js/mocha.cjs
	mochaAttach []byte
	//go:embed js/mocha-reporter.cjs
	mochaReporter []byte
)

func init() {
	frameworks["mocha"] = javaScript{
		title: "Mocha",
		usual: Usual{
			Run:   "npx --no-install mocha",
			Paths: jsPaths([]string{"test", "tests"}, "/spec/**", "*.snap", ".mocharc.*"),
			Help:  `The command must run the mocha program, directly or through a script such as "npm test", and a setup must install it. It must not clear the environment or start a container.`,
		},
		attach:   mochaAttach,
		reporter: mochaReporter,
		dialect:  jssource.Mocha,
	}
}
