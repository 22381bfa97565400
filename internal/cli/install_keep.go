package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/origin"
	"garboard.dev/garboard/internal/phrase"
)

const controllerAddon = "garboard"

// inspectController finds out what an upgrade must keep of the fleet controller that is there.
func (t *target) inspectController(ctx context.Context, in *installFlags) error {
	c, err := t.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	kinds, err := c.Discover(ctx)
	if err != nil {
		return err
	}
	deployments, err := c.List(ctx, cluster.Query{Resource: kinds.Of(object.Deployment), Namespace: homeNamespace, View: cluster.Full})
	if apierror.Is(err, apierror.Forbidden) {
		// It is enough to be allowed the one that this command writes.
		var one *cluster.Live
		one, err = c.Get(ctx, kinds.Of(object.Deployment), object.Deployment.ID(homeNamespace, controllerAddon), cluster.Full)
		deployments = []*cluster.Live{one}
	}
	deployments = slices.DeleteFunc(deployments, func(d *cluster.Live) bool { return d == nil || d.Terminating() || controllerIn(d) == nil })
	if err != nil || len(deployments) == 0 {
		return err
	}
	store, err := inventory.Load(ctx, c, t.inventoryNamespace)
	if err != nil {
		return err
	}
	// What this command applies comes from no folder.
	own := store.Claims(controllerAddon, object.Deployment.ID(homeNamespace, controllerAddon)) && store.Writer(controllerAddon).Origin.Place() == (origin.Location{})
	if own && len(deployments) == 1 && deployments[0].Name == controllerAddon {
		in.keptArgs = addedArgs(deployments[0])
		return nil
	}
	if in.hostNetwork {
		return &diag.Problem{
			Message: "the installed controller has settings of its own, which --host-network would replace",
			Hint:    "Add the component deploy/host-network to its kustomization, and apply that.",
		}
	}
	in.custom = deployments
	return nil
}

// controllerIn returns the container of a Deployment that runs the fleet controller, or nil.
func controllerIn(deployment *cluster.Live) map[string]any {
	pod := object.Map(deployment.Content, "spec", "template")
	named := object.String(pod, "metadata", "labels", "app.kubernetes.io/name") == controllerAddon || strings.Contains(object.String(pod, "spec", "serviceAccountName"), controllerAddon)
	for _, container := range object.Maps(pod, "spec", "containers") {
		if args := object.Strings(container, "args"); named && len(args) > 0 && args[0] == "controller" {
			return container
		}
	}
	return nil
}

// addedArgs lists the controller's arguments that this command does not write.
func addedArgs(deployment *cluster.Live) []string {
	return slices.DeleteFunc(object.Strings(controllerIn(deployment), "args"), func(arg string) bool {
		return slices.Contains([]string{"controller", "--leader-elect", "--metrics-bind-address=:8080", "--health-probe-bind-address=:8081"}, arg)
	})
}

// setImages upgrades controllers that someone has set up in their own way, and leaves all else about them alone.
func (t *target) setImages(ctx context.Context, in *installFlags) error {
	c, _, err := t.typedClient()
	var names []string
	for _, live := range in.custom {
		if err != nil {
			break
		}
		container := map[string]string{"name": object.String(controllerIn(live), "name"), "image": in.image}
		patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"template": map[string]any{"spec": map[string]any{"containers": []any{container}}}}}) // It holds only strings.
		deployment := &unstructured.Unstructured{}
		deployment.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
		deployment.SetNamespace(live.Namespace)
		deployment.SetName(live.Name)
		err = c.Patch(ctx, deployment, client.RawPatch(types.StrategicMergePatchType, patch), client.FieldOwner("garboard-install"))
		names = append(names, live.Name)
	}
	if err != nil {
		printer(t.Err).Errors(problemsIn(err))
		return exitFailed
	}
	printer(t.Err).Warnings(diag.Problems{{
		Message: "the controller has settings of its own, so only the image of " + phrase.Plural(len(names), "Deployment") + " " + phrase.Some(names, 10) + " was set",
		Hint:    "Name that image in your kustomization too, and apply it over this release's deploy/, which brings the RBAC up to date.",
	}})
	return nil
}
