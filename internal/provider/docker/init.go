package docker

import "gatekeeper/internal/runner/pid1"

// InitCommand is the runner's subcommand for a container's first process. Its argument is the lifetime.
const InitCommand = pid1.Command
