package hclconfig

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var fingerprintTable = table[gate.FingerprintRule]{
	manual("baseline", "string", func(f *gate.FingerprintRule) []string { return pathAndDigest(f.Baseline, f.BaselineText) }, widen.OnChange(),
		"A fingerprint file. If it is missing, the gate fails").namesFile().required(),
	attr("require", stringsType(factKey), func(f *gate.FingerprintRule) *[]string { return &f.Require }, widen.OnLostItem(),
		"The keys on which drift fails the gate").
		byDefault("`arch`, `python`, `node`, `uname`, and each `lock_*` that the patch left alone").shownAs(requiredKeys),
	manual("env_template", "string", func(f *gate.FingerprintRule) []string { return pathAndDigest(f.EnvTemplate, f.TemplateText) }, widen.OnChange().OrRemoval(),
		"A file such as `.env.example`. A variable of the gate's that neither file names fails it").namesFile(),
}

func pathAndDigest(path string, content []byte) []string {
	return append(unlessZero(path), fileDigest(content)...)
}

func requiredKeys(f *gate.FingerprintRule) []string {
	if f.Require == nil {
		return []string{"arch", "python", "node", "uname", "each unchanged lock_*"}
	}
	return f.Require
}

func decodeFingerprint(g *block) {
	b, ok := g.child("fingerprint")
	if !ok {
		return
	}
	rule := &gate.FingerprintRule{}
	fingerprintTable.decode(b, rule)
	rule.Baseline, rule.BaselineText = b.fileIfThere("baseline")
	rule.EnvTemplate, rule.TemplateText = b.fileIfThere("env_template")
	g.gate.Fingerprint = rule
}
