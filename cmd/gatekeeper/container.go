package main

import (
	"time"

	"github.com/spf13/cobra"

	"gatekeeper/internal/provider/docker"
)

// containerCommand is the first process of a docker host.
func containerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    docker.InitCommand + " LIFETIME",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lifetime, err := time.ParseDuration(args[0])
			if err != nil {
				return err
			}
			return docker.Init(cmd.Context(), lifetime)
		},
	}
}
