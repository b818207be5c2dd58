package text

import "strings"

// ShellQuote returns s as one word that a POSIX shell takes literally.
func ShellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
