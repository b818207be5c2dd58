package hclconfig_test

import (
	"math/rand/v2"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

const composedName, decomposedName = "donn\u00e9es", "donne\u0301es"

func TestTextKeepsItsUnicodeSpelling(t *testing.T) {
	// These compose, change places or are replaced in the composed form.
	letters := []rune("ae /\u00e9\u0301\u0323\u0308\u212b\u1112\u1161\u11ab\u304b\u3099\uf900\U0002f800")
	r := rand.New(rand.NewPCG(1, 2))
	dir := folder(t)
	for range 50 {
		text := "x"
		for range 8 {
			text += string(letters[r.IntN(len(letters))])
		}
		testkit.Write(t, dir, decomposedName+".txt", text)
		src := "variable \"flag\" {}\nvariable \"file\" {}\n" + inGate(`setup "s" {
run = "`+text+`|${var.flag}|${var.file}|${file(tolist(fileset(".", "`+composedName+`.*"))[0])}"
}`)
		opts := hclconfig.Options{Vars: []string{"flag=" + text}, VarFiles: []string{testkit.Write(t, dir, "v.json", `{"file": "`+text+`"}`)}}
		file, err := hclconfig.Load(testkit.Write(t, dir, "gate.hcl", src), opts)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "run", file.Gates[0].Setups[0].Run, text+"|"+text+"|"+text+"|"+text)
		equal(t, "recorded", string(file.Gates[0].Config.Variables["flag"].Value), `"`+text+`"`)
	}
}

func TestAnAssertionMatchesEitherSpelling(t *testing.T) {
	for _, written := range []string{composedName, decomposedName} {
		src := `locals { names = { "` + written + `" = true } }` + "\n" +
			inGate("assert \"a\" {\ncondition = contains(patch.paths, \""+written+"\") && local.names[patch.paths[0]]\n}")
		for _, path := range []string{composedName, decomposedName} {
			var facts gate.Facts
			facts.Patch.Paths = []string{path}
			if ok, _, err := load(t, src).Gates[0].Asserts[0].Eval(&facts); !ok {
				t.Errorf("%+q does not match %+q: %v", written, path, err)
			}
		}
	}
}
