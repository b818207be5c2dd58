package text

import (
	"fmt"
	"regexp"
	"sync"
)

// Form returns a function that refuses a string unless all of it matches a
// regular expression. want says in words what would match. The expression is
// compiled when it is first used.
func Form(pattern, want string) func(string) error {
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
	return func(s string) error {
		if len(s) > 255 || !re().MatchString(s) {
			return fmt.Errorf("%q is not %s", s, want)
		}
		return nil
	}
}
