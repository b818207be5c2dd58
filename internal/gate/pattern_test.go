package gate_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
)

func TestAPatternSelectsWhatItsRegularExpressionMatches(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	word := func(letters string) string {
		var b strings.Builder
		for range 1 + r.IntN(5) {
			b.WriteByte(letters[r.IntN(len(letters))])
		}
		return b.String()
	}
	for range 3000 {
		pattern, prefix := word("ab.**"), word("ab")+"."
		name := prefix + word("ab.")
		want := regexp.MustCompile("^" + strings.NewReplacer(".", `\.`, "*", ".*").Replace(pattern) + `(\..*)?$`).MatchString(name)
		if gate.Selects(pattern, name) != want {
			t.Fatalf("%q selects %q: want %v", pattern, name, want)
		}
		if want && !gate.MaySelectIn(pattern, prefix) {
			t.Fatalf("%q selects %q, but nothing in %q", pattern, name, prefix)
		}
	}
}
