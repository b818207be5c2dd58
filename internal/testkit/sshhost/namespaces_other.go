//go:build !linux

package sshhost

import "syscall"

// Without namespaces, init.sh stops at its first line.
func namespaces() *syscall.SysProcAttr { return nil }
