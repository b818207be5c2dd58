package hclconfig

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/provider/catalog"
)

// commandEnvType is the variables of one command.
var commandEnvType = valueType[map[string]string]{name: "map", show: pairs, read: func(b *block, name string, _ map[string]string) map[string]string {
	return b.stringMap(name, b.commandVariable, anyText)
}}

// commandVariable admits the names that a command's env may set.
func (b *block) commandVariable(name string) error {
	if catalog.NeverPassed(name) {
		return fmt.Errorf("%s never reaches a room", name)
	}
	if secrets, ok := b.known("secrets"); ok && secrets.CanIterateElements() && slices.ContainsFunc(secrets.AsValueSlice(), cty.StringVal(name).RawEquals) {
		return fmt.Errorf("%s is also in secrets, which takes it from your environment; keep one", name)
	}
	return settable(name)
}

// artifactGlob admits a glob in the checkout, or under ~/ or /tmp/.
func artifactGlob(s string) error {
	inside := s
	for _, folder := range []string{"~/", "/tmp/"} {
		if rest, ok := strings.CutPrefix(s+"/", folder); ok {
			inside = path.Clean(rest)
		}
	}
	switch {
	case localDir(inside) != nil || strings.HasPrefix(inside, "~") && inside == s:
		return fmt.Errorf("%q must be in the checkout, outside .git, or under ~/ or /tmp/", s)
	case strings.HasPrefix(s, "!"):
		return fmt.Errorf("%q: a glob of artifacts cannot take files back", s)
	case !doublestar.ValidatePattern(s):
		return fmt.Errorf("%q is not a valid glob", s)
	}
	return nil
}
