package hclconfig

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/text"
)

// validator says what is wrong with a string. Whatever ends up in an argument
// list is held to a form that cannot be taken for an option.
type validator func(string) error

var errNUL = errors.New("a NUL character is not allowed")

var (
	nameForm    = text.Form(`[\w-]+`, "a valid name: use letters, digits, _ and -")
	envName     = text.Form(`[A-Za-z_]\w*`, "the name of an environment variable: use letters, digits and _, with no wildcard")
	packageName = text.Form(`[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?(=\d([\w.+:~-]*[\w+~])?)?`, `the name of a Debian package, such as "python3-venv"`)
	version     = text.Form(`\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?`, `an exact version, such as "1.2.3"`)
	modelName   = text.Form(`[\w@][\w.:/@+\[\]-]*`, "the name of a model")
	factKey     = text.Form(`[^\s=]+`, "a key of a fingerprint")
)

func validName(s string) error {
	const longest = 100 // a gate's name and key together make one file name
	if len(s) > longest {
		return fmt.Errorf("a name has at most %d characters", longest)
	}
	return nameForm(s)
}

func anyText(string) error { return nil }

func notBlank(s string) error {
	if strings.TrimSpace(s) == "" {
		return errors.New("it is empty")
	}
	return nil
}

func oneOf(known ...string) validator {
	return func(s string) error {
		if !slices.Contains(known, s) {
			return fmt.Errorf("%q is not known: %s", s, choose(s, known))
		}
		return nil
	}
}

func hostPattern(s string) error {
	_, err := gate.ParseHostPattern(s)
	return err
}

func revision(s string) error {
	if s == "" || s[0] == '-' || strings.ContainsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return fmt.Errorf("%q is not a commit or a ref", s)
	}
	return nil
}

// isURL tells a git URL from a path as git does: by a colon before any slash.
func isURL(repo string) bool {
	before, _, found := strings.Cut(repo, ":")
	return found && !strings.Contains(before, "/")
}

func repository(s string) error {
	if !isURL(s) {
		return notBlank(s)
	}
	scheme, rest, _ := strings.Cut(s, ":")
	if revision(s) != nil || strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "//-") {
		return fmt.Errorf("%q is not a path or a git URL", s)
	}
	if !strings.HasPrefix(rest, "//") {
		return nil
	}
	u, err := url.Parse(s)
	if err != nil {
		return errors.New("it is not a path or a git URL")
	}
	if _, has := u.User.Password(); has {
		return errors.New("a password in the URL would be recorded in the evidence: use a git credential helper")
	}
	return oneOf("https", "ssh", "git", "http", "file")(scheme)
}

func localDir(s string) error {
	if !filepath.IsLocal(s) || slices.ContainsFunc(strings.Split(s, "/"), isGitDir) {
		return fmt.Errorf("%q must be a relative path that stays inside the checkout", s)
	}
	return nil
}

func localFile(s string) error {
	if path.Clean(s) == "." || strings.HasSuffix(s, "/") {
		return fmt.Errorf("%q is not the path of a file", s)
	}
	return localDir(s)
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

func baseURL(s string) error {
	u, err := url.Parse(s)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return errors.New("it is not a URL that starts with https://")
	case u.User != nil || strings.ContainsAny(s, "?#"):
		return errors.New("it may hold no user, password, query or fragment; a key goes in key_env")
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		return errors.New("it must use https, unless it is on this machine's loopback")
	}
	return nil
}

// settable admits the variables that a room leaves to the gate.
func settable(s string) error {
	own := []string{"HOME", "USER", "TASK_PATH", "TRACE_PATH", "GATE_ENV", "CHANGED_FILES", "MODEL_BASE_URL", "MODEL_NAME", "MODEL_API_KEY"}
	proxy := []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"}
	if slices.Contains(own, s) || slices.Contains(proxy, strings.ToUpper(s)) {
		return fmt.Errorf("%s is set by gatekeeper in every room", s)
	}
	return envName(s)
}

// passable admits the operator's variables that may enter a room.
func passable(s string) error {
	switch {
	case catalog.NeverPassed(s):
		return fmt.Errorf("%s never leaves your machine", s)
	case s == "PATH" || s == "LANG" || s == "TZ":
		return fmt.Errorf("a room has its own %s; to replace it, use set in the env block", s)
	}
	return settable(s)
}

func keyName(s string) error {
	switch {
	case s == "":
		return nil
	case catalog.NeverPassed(s):
		return fmt.Errorf("%s never leaves your machine", s)
	case envName(s) != nil:
		return errors.New("it must be the name of an environment variable, not the key itself")
	}
	return nil
}
