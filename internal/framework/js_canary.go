package framework

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"

	"gatekeeper/internal/framework/jssource"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

func (j javaScript) Plant(candidates []testreport.Test, sources Sources, token string) (Canary, error) {
	seed := sha256.Sum256([]byte(token))
	planted := jssource.NewCanary(j.dialect, seed)
	canary := func(source *gate.File, data []byte, chosen testreport.Test, name string) Canary {
		return Canary{
			Test:  chosen,
			Files: []gate.File{{Path: source.Path, Mode: source.Mode, Data: data}},
			Only:  []testreport.Test{jsTest(chosen.File, name)},
			Mark:  planted.Mark,
		}
	}
	type parsed struct {
		source *gate.File
		file   *jssource.File
	}
	files := map[string]parsed{}
	var beside *Canary
	var why error
	for _, t := range candidates {
		p, known := files[t.File]
		if !known {
			source, err := jsSourceOf(t.File, sources)
			if err != nil {
				return Canary{}, err
			}
			if source != nil && jssource.IsScript(source.Path) {
				p = parsed{source, jssource.Parse(source.Path, source.Data)}
			}
			files[t.File] = p
		}
		if p.source == nil {
			why = cmp.Or(why, fmt.Errorf("the test %s is in no JavaScript or TypeScript file of the commit", t.ID()))
			continue
		}
		if data, name, ok := p.file.PlantInside(t.Name, planted); ok {
			return canary(p.source, data, t, name), nil
		}
		if beside == nil {
			data, name := p.file.PlantBeside(planted)
			beside = new(canary(p.source, data, t, name))
		}
	}
	if beside == nil {
		return Canary{}, cmp.Or(why, errors.New("no test ran"))
	}
	return *beside, nil
}
