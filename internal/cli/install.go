package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/deploy"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/manifest"
)

const openstackAddon = "garboard-openstack"

var imageName = regexp.MustCompile(`^\w[\w./:@-]*\w$`)

type installFlags struct {
	image, clusterID                               string
	crdsOnly, openstack, defaultClass, hostNetwork bool
	assign                                         *choice
	overrides                                      discover.Overrides

	// keptArgs were added to the installed controller. custom holds the Deployments that this command did not write.
	keptArgs []string
	custom   []*cluster.Live
}

func installCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the fleet controller, or the OpenStack one",
		Long: `Install or upgrade the fleet controller on a management cluster: its CRDs as the
add-on garboard-crds, and its RBAC and Deployment as the add-on garboard.

With --openstack it installs the load balancer controller in place of those, as
the add-on garboard-openstack. Its pod reads cloud.conf from the Secret cloud-config.
From then on, a Service that becomes a LoadBalancer without a class gets Garboard's.

An upgrade keeps the controller's added arguments. Of a controller that you have applied
yourself, with or without shards, it changes only the image.

Both go into namespace garboard-system. Give an upgrade the same flags as the install.
No registry has Garboard's image: build it with "make dist", and push it to yours.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 still waiting at the deadline.`,
		Example: `  garboard install --image example.com/garboard:v1
  garboard install --image example.com/garboard:v1 --dry-run > garboard-controller.yaml
  garboard install --image example.com/garboard:v1 --host-network --api-endpoint api.example.com:6443
  garboard install --image example.com/garboard:v1 --openstack`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	in := &installFlags{}
	flags.StringVar(&in.image, "image", "", "the controller's `IMAGE`; needed, except with --crds-only or --dry-run")
	flags.BoolVar(&in.crdsOnly, "crds-only", false, "apply the CRDs alone, for a controller that runs elsewhere")
	flags.BoolVar(&in.openstack, "openstack", false, "install the controller for OpenStack load balancers")
	flags.BoolVar(&in.defaultClass, "default-class", false, "have that one also serve Services without a class")
	in.assign = addChoice(cmd, "assign-class", "", "how new Services without a class get Garboard's; an upgrade leaves it off if it was", assignAuto, assignPolicy, assignWebhook, assignOff)
	addClusterID(cmd, &in.clusterID)
	flags.BoolVar(&in.hostNetwork, "host-network", false, "run the controller on its node's network, so that it starts before the CNI")
	flags.StringVar(&in.overrides.APIEndpoint, "api-endpoint", "", "with that, the `HOST:PORT` at which nodes reach the API server, or \"kubeconfig\" (default: discovered)")
	dryRun := flags.Bool("dry-run", false, "print the manifests, and contact no cluster")
	t := addTarget(cmd, streams, 10*time.Minute)
	cmd.PersistentPreRunE = nil // A dry run has no use for the flags that it checks.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := in.check(*dryRun, *t.kube.Namespace); err != nil {
			return err
		}
		if *dryRun {
			return t.printManifests(in)
		}
		if err := t.prepare(cmd, nil); err != nil {
			return err
		}
		return t.install(cmd.Context(), in, flags.Changed)
	}
	return cmd
}

func (t *target) printManifests(in *installFlags) error {
	sources, err := in.sources()
	if err != nil {
		printer(t.Err).Errors(problemsIn(err))
		return exitFailed
	}
	if in.image == "" && !in.crdsOnly {
		printer(t.Err).Warnings(diag.Problems{{Message: "the manifests name a placeholder image", Hint: "Pass --image, or replace it before you apply them."}})
	}
	for i := 0; i < len(sources) && err == nil; i++ {
		_, err = t.Out.Write(sources[i].Files[0].Data)
	}
	return t.written(err, exitFailed)
}

func (t *target) install(ctx context.Context, in *installFlags, given func(flag string) bool) error {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	if !in.crdsOnly {
		if err := t.fitToCluster(ctx, in, given); err != nil {
			return err
		}
	}
	sources, err := in.sources()
	if err != nil {
		printer(t.Err).Errors(problemsIn(err))
		return exitFailed
	}
	// The CRDs must be served when the command ends. The controller's dependsOn waits for that; alone, they need this.
	t.opts.WaitReady = in.crdsOnly || len(in.custom) > 0
	from := &sourceFlags{paths: sources, settings: addon.Settings{Overrides: in.overrides}}
	err = t.finish(t.runSources(ctx, from, &policyFlags{given: given}))
	if err == nil && in.openstack {
		t.afterOpenStackInstall(ctx, in, given)
	}
	if err == nil && len(in.custom) > 0 {
		return t.setImages(ctx, in)
	}
	return err
}

func (in *installFlags) check(dryRun bool, namespace string) error {
	switch endpoint := in.overrides.APIEndpoint != ""; {
	case namespace != "" && namespace != homeNamespace:
		return errors.New("the controllers always go into namespace " + homeNamespace + "; leave -n out")
	case in.image != "" && !imageName.MatchString(in.image):
		return fmt.Errorf("--image %q is not the name of an image", in.image)
	case in.openstack && in.crdsOnly:
		return errors.New("the OpenStack controller has no CRDs; leave --crds-only out")
	case !in.openstack && (in.defaultClass || in.clusterID != ""):
		return errors.New("--default-class and --cluster-id go with --openstack")
	case !in.openstack && in.assign.value != assignAuto:
		return errors.New("--assign-class goes with --openstack")
	case in.hostNetwork && in.crdsOnly:
		return errors.New("--crds-only installs no pod; leave --host-network out")
	case endpoint && !in.hostNetwork:
		return errors.New("--api-endpoint goes with --host-network")
	case endpoint && dryRun:
		return errors.New("the endpoint is set when the manifests are applied; give --api-endpoint to `garboard apply`, or leave --dry-run out")
	}
	if err := in.overrides.Check(); err != nil || in.image != "" || in.crdsOnly || dryRun {
		return err
	}
	// A default would name an image that anyone may publish, and replace a working one at an upgrade.
	return errors.New("name the controller's image with --image; `make dist` builds it, for you to push. To run `garboard controller` yourself, pass --crds-only")
}

func (in *installFlags) sources() ([]addon.Source, error) {
	overlay := deploy.Overlay{Image: in.image, HostNetwork: in.hostNetwork, Args: in.keptArgs}
	if in.defaultClass {
		overlay.Args = append(overlay.Args, "--default-class")
	}
	if in.clusterID != "" {
		overlay.Args = append(overlay.Args, "--cluster-id="+in.clusterID)
	}
	if in.openstack {
		overlay.Components = assignComponents[in.assign.value]
		controller, err := builtIn(openstackAddon, deploy.OpenStack, overlay)
		return []addon.Source{controller}, err
	}
	crds, err := builtIn("garboard-crds", deploy.CRDs, deploy.Overlay{})
	if err != nil || in.crdsOnly || len(in.custom) > 0 {
		return []addon.Source{crds}, err
	}
	controller, err := builtIn(controllerAddon, deploy.Controller, overlay)
	controller.DependsOn = []string{crds.Name}
	return []addon.Source{crds, controller}, err
}

func builtIn(name, base string, overlay deploy.Overlay) (s addon.Source, _ error) {
	data, err := deploy.Render(base, overlay)
	s.Name = name
	s.Path = "<" + name + ">"
	s.Files = []manifest.File{{Name: s.Path, Data: data}}
	return s, err
}
