package framework

import (
	_ "embed"

	"gatekeeper/internal/framework/jssource"
)

var (
	//go:embed js/node.cjs
	nodeAttach []byte
	//go:embed js/node-reporter.cjs
	nodeReporter []byte
)

func init() {
	frameworks["node"] = javaScript{
		title: "node:test",
		usual: Usual{
			Run:   "node --test",
			Paths: jsPaths([]string{"test", "test-*", "*-test", "*_test"}, "*.snapshot", "node.config.json"),
			Help:  `The command must run "node --test", or node on a file that imports node:test, directly or through a script such as "npm test". It must not clear the environment or start a container.`,
		},
		attach:   nodeAttach,
		reporter: nodeReporter,
		dialect:  jssource.Node,
	}
}
