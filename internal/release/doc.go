// Package release holds the tests of what is shipped beside the code: the
// GitHub action, the example workflows, the archives and the packages.
package release
