package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"garboard.dev/garboard/internal/octavia/admin"
	"garboard.dev/garboard/internal/octavia/audit"
	"garboard.dev/garboard/internal/report"
)

// audited is one cluster of an audit.
type audited struct {
	name, kubeconfig, context string
}

func openstackAuditCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [KUBECONFIG...]",
		Short: "List whose each load balancer is, and find collisions and orphans",
		Long: `List whose each load balancer of a project is, and find collisions, names that are about to collide, and orphans.
It only reads, and works on clusters that run OCCM alone. Give it every cluster that uses the project.

Exit status: 0 done, whatever was found, 1 failed, 2 wrong usage.`,
		Example: "  garboard openstack audit --cloud-config cloud.conf prod.kubeconfig staging.kubeconfig\n" +
			"  garboard openstack audit --os-cloud prod --context prod --context staging -o json",
	}
	p, c := addProject(cmd), &connection{Streams: streams}
	files := cmd.Flags().StringArray("kubeconfig", nil, "a cluster's kubeconfig `FILE`, like an argument; repeat it for more (default: kubectl's)")
	contexts := cmd.Flags().StringArray("context", nil, "the `NAME` of a context of the one kubeconfig; repeat it for more")
	ids := cmd.Flags().StringToString("cluster-id", nil, "`CLUSTER=ID` for a kubeconfig or context whose controller has a --cluster-id")
	format := addChoice(cmd, "output", "o", "format of the results", "text", "json")
	cmd.Flags().DurationVar(&c.timeout, "timeout", 10*time.Minute, "how long the whole run may take")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		clusters, err := auditedClusters(append(*files, args...), *contexts, *ids)
		if err != nil {
			return err
		}
		return c.within(cmd.Context(), exitFailed, asProblems, func(ctx context.Context) error {
			result, err := c.audit(ctx, p, clusters, *ids)
			if err != nil {
				return err
			} else if format.value == "text" {
				printer(c.Out).Audit(result)
				return nil
			}
			return c.written(report.AuditJSON(c.Out, result), exitFailed)
		})
	}
	return cmd
}

func auditedClusters(files, contexts []string, ids map[string]string) (clusters []audited, err error) {
	if len(files) > 1 && len(contexts) > 0 {
		return nil, errors.New("--context needs a single kubeconfig; join several in KUBECONFIG")
	}
	for _, name := range contexts {
		clusters = append(clusters, audited{name: name, kubeconfig: cmp.Or(files...), context: name})
	}
	if len(contexts) == 0 {
		for _, file := range files {
			clusters = append(clusters, audited{name: file, kubeconfig: file})
		}
	}
	if len(clusters) == 0 {
		raw, _ := genericclioptions.NewConfigFlags(false).ToRawKubeConfigLoader().RawConfig() // Connecting reports a bad one.
		clusters = []audited{{name: cmp.Or(raw.CurrentContext, "in-cluster")}}
	}
	for name := range ids {
		if !slices.ContainsFunc(clusters, func(c audited) bool { return c.name == name }) {
			return nil, fmt.Errorf("--cluster-id names %q, which is none of the kubeconfigs or contexts given", name)
		}
	}
	return clusters, nil
}

func (c *connection) audit(ctx context.Context, p *project, targets []audited, ids map[string]string) (audit.Report, error) {
	cloud, _, err := p.connect(ctx, printer(c.Err).Warnings, nil)
	if err != nil {
		return audit.Report{}, err
	}
	// The cloud is read first, so that the load balancer of a new Service cannot seem an orphan.
	resources, err := cloud.Everything(ctx)
	if err != nil {
		return audit.Report{}, err
	}
	var clusters []audit.Cluster
	seen := map[[2]string]bool{}
	for _, target := range targets {
		c.kube = genericclioptions.NewConfigFlags(true)
		c.kube.KubeConfig, c.kube.Context = &target.kubeconfig, &target.context
		var cluster audit.Cluster
		kubeClient, host, err := c.typedClient()
		if err == nil {
			cluster, err = admin.ReadCluster(ctx, kubeClient, ids[target.name])
		}
		if err != nil {
			return audit.Report{}, fmt.Errorf("cluster %s: %s", target.name, err.Error())
		}
		// A cluster that is given twice would collide with itself.
		if key := [2]string{host, cluster.ID}; !seen[key] {
			cluster.Name, seen[key] = target.name, true
			clusters = append(clusters, cluster)
		}
	}
	return audit.Run(cloud.Project, resources, clusters), nil
}
