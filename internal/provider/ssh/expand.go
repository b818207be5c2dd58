package ssh

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // ssh_config's %C is defined as this hash
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// tokens replaces ssh_config's tokens about the host, and more.
func (s settings) tokens(more ...string) *strings.Replacer {
	return strings.NewReplacer(append(more, "%%", "%", "%h", s.hostname, "%n", s.alias, "%p", s.port, "%r", s.user)...)
}

// expand replaces the variables and all the tokens that ssh_config allows in
// a path, and more. What a variable holds is not expanded again.
func (s settings) expand(text string, more ...string) string {
	local, _ := os.Hostname() // as for ssh, it only goes into names
	short, _, _ := strings.Cut(local, ".")
	tokens := s.tokens(append(more,
		"%d", s.getenv("HOME"), "%u", s.getenv("USER"), "%i", strconv.Itoa(os.Getuid()), "%l", local, "%L", short,
		"%k", cmp.Or(s.hostKeyAlias, s.alias),
		"%C", fmt.Sprintf("%x", sha1.Sum([]byte(local+s.hostname+s.port+s.user))), //nolint:gosec // as above
	)...)
	if rest, ok := strings.CutPrefix(text, "~/"); ok {
		text = "%d/" + rest
	}
	return regexp.MustCompile(`%.|\$\{\w+\}`).ReplaceAllStringFunc(text, func(match string) string {
		if name, ok := strings.CutPrefix(match, "${"); ok {
			return s.getenv(strings.TrimSuffix(name, "}"))
		}
		return tokens.Replace(match)
	})
}

// splitWords splits a command that ssh runs without a shell. Quotes group
// words, and a backslash escapes a quote, a space or itself.
func splitWords(command string) []string {
	var words []string
	var word []byte
	var quote byte
	begun := false
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case c == '\\' && i+1 < len(command) && (strings.IndexByte(`\'"`, command[i+1]) >= 0 || quote == 0 && command[i+1] == ' '):
			i++
			word = append(word, command[i])
		case quote == 0 && (c == ' ' || c == '\t'):
			if begun {
				words = append(words, string(word))
			}
			word, begun = nil, false
			continue
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == quote:
			quote = 0
		default:
			word = append(word, c)
		}
		begun = true
	}
	if begun {
		words = append(words, string(word))
	}
	return words
}
