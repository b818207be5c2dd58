// Package e2e tests the real binary, as a user would run it.
package e2e
