package hclconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// headerName admits the headers that a gate may add to its model's calls.
func headerName(name string) error {
	switch lower := strings.ToLower(name); {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not the name of an HTTP header", name)
	case slices.Contains([]string{"authorization", "x-api-key", "x-goog-api-key"}, lower):
		return fmt.Errorf("%s carries the key, so use key_env and auth instead", name)
	case strings.HasPrefix(lower, "content-") || strings.HasPrefix(lower, "proxy-") ||
		slices.Contains([]string{"host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "accept-encoding"}, lower):
		return fmt.Errorf("%s is set by gatekeeper's own HTTP client", name)
	}
	return nil
}

func headerValue(value string) error {
	if !httpguts.ValidHeaderFieldValue(value) {
		return errors.New("a header cannot hold a line break or another control character")
	}
	return nil
}

// checkHeaders looks at a model's headers together.
func checkHeaders(b *block, headers map[string]string) {
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lower := strings.ToLower(name)
		if other, ok := seen[lower]; ok {
			b.errorf("headers", "%s and %s are the same header", other, name).hint("keep one")
		}
		seen[lower] = name
		if last := lower[strings.LastIndex(lower, "-")+1:]; slices.Contains([]string{"key", "token", "secret", "auth", "authorization", "cookie"}, last) {
			b.report.warnf(b.at("headers"), "%s looks like a secret, and headers are recorded in the evidence as they are", name).
				hint("only the variable that key_env names is kept secret")
		}
	}
}
