package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/deploy"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/work"
)

// The values of --assign-class.
const (
	assignAuto    = "auto"
	assignPolicy  = "policy"
	assignWebhook = "webhook"
	assignOff     = "off"
)

// assignsClass is an annotation of the controller's Deployment, by which an upgrade knows that classes are assigned.
const assignsClass = "octavia.garboard.dev/assigns-class"

// assignComponents takes the webhook where no cluster has been asked, because every version accepts that.
var assignComponents = map[string][]string{
	assignAuto:    {deploy.OpenStackWebhook},
	assignWebhook: {deploy.OpenStackWebhook},
	assignPolicy:  {deploy.OpenStackPolicy},
}

// fitToCluster checks an upgrade and settles --assign-class. The manifests depend on both, so this is
// part of the gate of a run of its own, which waits for the API server as any run does, and only reads.
func (t *target) fitToCluster(ctx context.Context, in *installFlags, given func(flag string) bool) error {
	fitted := false
	reader := *t
	reader.opts = work.Options{Mode: work.Status}
	reader.admit = func(ctx context.Context) error {
		err := t.inspectInstallation(ctx, in, given)
		fitted = err == nil
		return err
	}
	result := reader.runNames(ctx, []string{openstackAddon})
	if fitted {
		return nil
	}
	return t.finish(result)
}

func (t *target) inspectInstallation(ctx context.Context, in *installFlags, given func(flag string) bool) error {
	if !in.openstack {
		return t.inspectController(ctx, in)
	}
	c, err := t.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	kinds, err := c.Discover(ctx)
	if err != nil {
		return err
	}
	deployments := kinds.Of(object.Deployment)
	installed, err := c.Get(ctx, deployments, deployments.ID(homeNamespace, openstackAddon), cluster.Full)
	if err == nil && installed != nil {
		err = checkUpgrade(installed, given)
	}
	if err != nil {
		return err
	}
	if installed != nil && given("cluster-id") && !slices.Contains(argsOf(installed), "--cluster-id="+in.clusterID) {
		printer(t.Err).Warnings(diag.Problems{{
			Message: "the installed controller has another cluster id, so every Service gets a new load balancer and address, and the present ones stay",
			Hint:    "That is right for a clone. Otherwise install again with the earlier --cluster-id, which by default is the UID of kube-system.",
		}})
	}
	hasPolicies := slices.Contains(kinds.APIVersions(), "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")
	switch {
	case installed != nil && installed.Annotations[assignsClass] == "" && !given("assign-class"):
		in.assign.value = assignOff
	case in.assign.value == assignAuto && hasPolicies:
		in.assign.value = assignPolicy
	case in.assign.value == assignPolicy && !hasPolicies:
		return &diag.Problem{Message: "this cluster has no MutatingAdmissionPolicies, which came with Kubernetes 1.36", Hint: "Pass --assign-class=auto."}
	}
	return nil
}

// checkUpgrade refuses an upgrade that omits the installed controller's --cluster-id or --default-class,
// because those decide which load balancers it manages.
func checkUpgrade(installed *cluster.Live, given func(flag string) bool) error {
	for _, arg := range argsOf(installed) {
		if flag, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "="); (flag == "cluster-id" || flag == "default-class") && !given(flag) {
			return &diag.Problem{
				Message: "the installed controller has " + arg + ", and without that would abandon load balancers",
				Hint:    "Pass " + arg + " again, or state another value.",
			}
		}
	}
	return nil
}

func argsOf(deployment *cluster.Live) []string {
	var args []string
	for _, container := range object.Maps(deployment.Content, "spec", "template", "spec", "containers") {
		args = append(args, object.Strings(container, "args")...)
	}
	return args
}

// afterOpenStackInstall says what becomes of Services without a class, where that is not what one would expect.
func (t *target) afterOpenStackInstall(ctx context.Context, in *installFlags, given func(flag string) bool) {
	var warning diag.Problem
	switch {
	case in.assign.value == assignOff && !given("assign-class") && !in.defaultClass:
		warning = diag.Problem{Message: "new Services without a class still go to OCCM, as before this upgrade", Hint: "To protect them, pass --assign-class=auto."}
	case in.assign.value == assignPolicy && !t.awaitPolicy(ctx):
		warning = diag.Problem{Message: "the API server was not seen to give a new Service its class", Hint: "Create one of type LoadBalancer with --dry-run=server, and look for loadBalancerClass."}
	default:
		return
	}
	printer(t.Err).Warnings(diag.Problems{warning})
}

// awaitPolicy covers the second or so in which an API server has a policy, but does not apply it yet.
func (t *target) awaitPolicy(ctx context.Context) bool {
	c, _, err := t.typedClient()
	if err != nil {
		return false
	}
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		probe := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: homeNamespace, GenerateName: "probe-"},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
		}
		err := c.Create(ctx, probe, client.DryRunAll)
		if apierrors.IsForbidden(err) {
			return false, err
		}
		return probe.Spec.LoadBalancerClass != nil, nil
	})
	return err == nil
}
