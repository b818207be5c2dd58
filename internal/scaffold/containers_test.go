package scaffold_test

import (
	"testing"

	"gatekeeper/internal/testkit"
)

func TestContainers(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	const set, module = `"containers":true`, "require github.com/testcontainers/testcontainers-go v0.45.0"
	for _, e := range []example{
		{testkit.Files{"go.mod": module + "\r\n", "a_test.go": goTest}, []string{set, "go.mod names Testcontainers", "network.check"}},
		{testkit.Files{"package.json": `{"devDependencies": {"@testcontainers/postgresql": "11"}}`}, []string{set}},
		{testkit.Files{"a.py": "", "tests/requirements.txt": "testcontainers[postgres]==4.8"}, []string{set}},
		{testkit.Files{"go.mod": module + " // indirect\n"}, []string{"no " + set, "no Testcontainers"}},
		{testkit.Files{"go.mod": "", "examples/a/go.mod": module, "examples/compose.yaml": ""}, []string{"no " + set, "no containers = true"}},
		{testkit.Files{"go.mod": "", "docker-compose.test.yml": ""}, []string{"no " + set, "docker-compose.test.yml was not used", "containers = true"}},
	} {
		holds(t, draft(t, "linux", e.files), e.want...)
	}
	holds(t, draft(t, "darwin", testkit.Files{"go.mod": module}), "no "+set, "on an ssh or cloud host")
}
