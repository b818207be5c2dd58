package framework

import (
	"strings"

	"gatekeeper/internal/testreport"
)

// InTestFile reports whether a test's file is meant to hold only tests. That is
// not so for Rust's unit tests, a doctest, or a linter that runs inside pytest.
func InTestFile(framework string, test testreport.Test) bool {
	if test.LoadFailure {
		return false
	}
	switch frameworks[framework].(type) {
	case javaScript:
		return true
	case pytest:
		function, _, _ := strings.Cut(test.Name, "[")
		return strings.HasPrefix(function, "test") && !strings.Contains(function, ".")
	}
	return false
}
