package hclconfig_test

import (
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
)

func TestAPodsSettings(t *testing.T) {
	file := func(lines string) string {
		return "host \"kubernetes\" \"k\" {\nimage = \"a\"\n" + lines + "\n}\n" + inGate("")
	}
	host := load(t, file(`tolerations = [{ key = "a/b", value = "c", effect = null }, { operator = "Exists", effect = "NoExecute" }]`)).Gates[0].Host
	equal(t, "tolerations", host.Tolerations, []gate.Toleration{{Key: "a/b", Operator: "Equal", Value: "c"}, {Operator: "Exists", Effect: "NoExecute"}})

	for line, want := range map[string]string{
		`tolerations = { key = "a" }`:                         "must be a list of objects",
		`tolerations = ["a"]`:                                 "must be an object",
		`tolerations = [null]`:                                "must be an object",
		`tolerations = [{ kee = "a" }]`:                       `has no field "kee"`,
		`tolerations = [{ key = 1 }]`:                         "tolerations.key must be a string",
		`tolerations = [{}]`:                                  "needs a key",
		`tolerations = [{ operator = "In" }]`:                 "Equal or Exists",
		`tolerations = [{ operator = "Exists", value = "a"}]`: "takes no value",
		`namespace = "../other"`:                              "not a namespace",
		`cpu = "0m"`:                                          "more than zero",
		`memory = "4GiB"`:                                     `such as "4Gi"`,
		`memory = "512m"`:                                     `such as "4Gi"`,
		`labels = { gatekeeper-run = "a" }`:                   "is reserved",
	} {
		_, err := tryLoad(t, file(line), hclconfig.Options{})
		wantError(t, err, want)
	}
}
