package hclconfig

import (
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func loadModel(t *testing.T, limit, model string) (*File, error) {
	text := "gate \"g\" {\ntask = \"t\"\nagent { run = \"true\" }\npolicy { allowed_paths = [\"a\"] }\ncheck \"c\" { run = \"true\" }\n" +
		"limits {\nwall_clock = \"1m\"\n" + limit + "\n}\nmodel {\napi = \"anthropic\"\n" + strings.ReplaceAll(model, ";", "\n") + "\n}\n}\n"
	return Load(testkit.Write(t, t.TempDir(), DefaultName, text), Options{})
}

func TestAPriceThatIsLeftOutIsNeverFree(t *testing.T) {
	for lines, want := range map[string]gate.Price{
		"input = 2;output = 10":                                  {Input: 2, Output: 10, CachedInput: 2, CacheWrite: 2.5},
		"input = 2;output = 10;cached_input = 0;cache_write = 2": {Input: 2, Output: 10, CacheWrite: 2},
	} {
		file, err := loadModel(t, "cost = 0.5", "price {;"+lines+";}")
		if err != nil {
			t.Fatal(err)
		}
		if g := file.Gates[0]; *g.Model.Price != want || g.Limits.Cost != 0.5 {
			t.Errorf("%s: got %+v and %+v", lines, g.Model.Price, g.Limits)
		}
	}
}

func TestMistakesInPricesAndHeaders(t *testing.T) {
	const price = "price {;input = 1;output = 1;}"
	for _, c := range []struct{ limit, model, want string }{
		{"cost = 5", "", "cost needs the model's price"},
		{"cost = 0", price, "cost must be a number from 0.000001"},
		{`cost = "$5"`, price, "cost must be a number"},
		{"", "price { input = 1 }", "price needs output"},
		{"", "price {;input = -1;output = 1;}", "input must be a number from 0"},
		{"", `auth = "basic"`, "bearer"},
		{"", `headers = { "a b" = "c" }`, "not the name of an HTTP header"},
		{"", `headers = { a = "b\r\nc: d" }`, "line break"},
		{"", `headers = { AUTHORIZATION = "Bearer k" }`, "use key_env and auth"},
		{"", `headers = { Accept-Encoding = "br" }`, "own HTTP client"},
		{"", `headers = { a = "1", A = "2" }`, "the same header"},
	} {
		if _, err := loadModel(t, c.limit, c.model); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.limit, c.model, err, c.want)
		}
	}
}
