package main

import "github.com/spf13/cobra"

func cleanupCommands() []*cobra.Command { return nil }
