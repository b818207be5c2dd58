//go:build !linux

// Package server is the runner: the program on the host, which must be Linux.
package server

// Main handles no subcommand on this system.
func Main([]string) (exit int, handled bool) { return 0, false }
