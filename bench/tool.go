package main

import (
	"context"
	"os/exec"

	"garboard.dev/garboard/test/sandbox"
)

const (
	garboardName = "garboard"
	kubectlName  = "kubectl"
)

// tool is one applier.
type tool struct {
	name string
	// attempts is how often it may be started, with no pause, to reach exit status 0.
	attempts int
	command  func(ctx context.Context, c *sandbox.Cluster, folders []string) *exec.Cmd
}

func garboard(path string) tool {
	return tool{
		name:     garboardName,
		attempts: 1,
		command: func(ctx context.Context, c *sandbox.Cluster, folders []string) *exec.Cmd {
			return exec.CommandContext(ctx, path, append([]string{"apply", "--kubeconfig", c.Kubeconfig()}, folders...)...)
		},
	}
}

// kubectl keeps its discovery and OpenAPI cache for the life of the cluster, as
// it would for a user, so only its first attempt is cold.
func kubectl(path string) tool {
	return tool{
		name:     kubectlName,
		attempts: 10,
		command: func(ctx context.Context, c *sandbox.Cluster, folders []string) *exec.Cmd {
			args := []string{"apply", "--server-side", "-R"}
			for _, folder := range folders {
				args = append(args, "-f", folder)
			}
			cmd := c.KubectlCommand(ctx, args...)
			if path != "" {
				cmd.Path = path
			}
			return cmd
		},
	}
}
