// Command gatekeeper-runner is the program that gatekeeper sends to a host. It
// is the part of gatekeeper that runs there, and nothing else, so it is quick to upload.
package main

import (
	"fmt"
	"os"

	"gatekeeper/internal/runner/server"
)

func main() {
	code, handled := server.Main(os.Args[1:])
	if !handled {
		fmt.Fprintln(os.Stderr, "gatekeeper-runner is started by gatekeeper, on a Linux host. Keep it beside gatekeeper.")
		code = 2
	}
	os.Exit(code)
}
