package framework

import (
	"maps"
	"slices"
)

// frameworks holds each framework under its name in a tests block. Each
// framework's file adds its own.
var frameworks = map[string]Framework{}

// JUnit stands for any other runner. Its results come from the block's junit
// report, so it has no [Framework].
const JUnit = "junit"

// For returns the framework with this name.
func For(name string) (Framework, bool) {
	f, ok := frameworks[name]
	return f, ok
}

// Names returns the name of every framework, and then [JUnit].
func Names() []string { return append(slices.Sorted(maps.Keys(frameworks)), JUnit) }
