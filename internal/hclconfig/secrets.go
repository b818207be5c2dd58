package hclconfig

import (
	"strings"

	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/redact"
)

// masker hides the values of the secrets that the gates have named so far, and
// of the providers' credentials. One can reach a message through a variable.
func (l *loader) masker() *redact.Masker {
	secret := map[string]bool{}
	for _, name := range catalog.Credentials() {
		secret[name] = true
	}
	for g := range l.owners {
		for _, name := range g.Secrets() {
			secret[name] = true
		}
		if g.Model != nil {
			secret[g.Model.KeyEnv] = true
		}
	}
	var values []string
	for _, entry := range l.opts.Environ {
		if name, value, _ := strings.Cut(entry, "="); secret[name] {
			values = append(values, value)
		}
	}
	return redact.New(values...)
}

// diagnostics returns what was found, with no secret in it.
func (l *loader) diagnostics() Diagnostics {
	mask := l.masker()
	all := l.report.diagnostics()
	for i := range all {
		d := &all[i]
		for _, text := range []*string{&d.Summary, &d.Detail, &d.Excerpt.Before, &d.Excerpt.Marked, &d.Excerpt.After} {
			*text = mask.String(*text)
		}
	}
	return all
}
