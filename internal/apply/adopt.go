package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
)

// takeOver claims the fields of an add-on that the object has moved from, and
// with Adopt those of whatever installed it. For an adoption it also returns the object as it was.
func (u *update) takeOver(ctx context.Context) (adopted *cluster.Live, _ *outcome.Blocker) {
	it, adopts := u.it, u.state.Adopts(u.it)
	if adopts {
		if b := u.applier.reread(ctx, it); b != nil {
			return nil, b
		}
		adopted = it.Live
	}
	adoption := it.Live.Managed().Adopt(it.Manager(), it.Resource.GroupVersion().String(), func(manager string) bool {
		addon, ours := object.AddonOf(manager)
		if !ours {
			return adopts && fields.IsInstaller(manager)
		}
		return u.state.Leaves(addon, it.ID) || supersedes(u.state, it, addon) || (adopts && !u.state.Store.Claims(addon, it.ID))
	})
	if len(adoption.From) == 0 {
		return adopted, nil
	}
	if err := u.applier.setManaged(ctx, it, adoption.Managed); err != nil {
		return nil, u.applier.explainWrite(ctx, it, err)
	}
	it.Adoption = adoption
	return adopted, nil
}

// succeed claims a predecessor's fields, so that what the manifest has dropped since goes.
func (u *update) succeed(ctx context.Context) *outcome.Blocker {
	it, manager := u.it, entryOf(u.state, u.it).Predecessor
	if manager == "" {
		return nil
	}
	var stated map[string]any
	// Only before the first write: what is set later under that name is someone else's.
	written := it.Live.Managed().Owns(it.Manager(), object.Fields("metadata", "annotations", object.AnnotationDigest))
	if earlier := u.state.Policies[it.Addon].Predecessor; earlier != nil && !written {
		stated = earlier.Stated[it.ID]
	} else if u.state.Adopts(it) && it.Live.Managed().EmbeddedHelm() == manager {
		stated = withHelmsMarks(it.Content())
	}
	managed, moved := it.Live.Managed().Succeed(it.Manager(), it.Resource.GroupVersion().String(), manager, stated, it.Content())
	if !moved {
		return nil
	}
	if err := u.applier.setManaged(ctx, it, managed); err != nil {
		return u.applier.explainWrite(ctx, it, err)
	}
	return nil
}

// withHelmsMarks returns a manifest as Helm would have sent it.
func withHelmsMarks(content map[string]any) map[string]any {
	content = runtime.DeepCopyJSON(content)
	for _, mark := range [][2]string{{"annotations", "meta.helm.sh/release-name"}, {"annotations", "meta.helm.sh/release-namespace"}, {"labels", "app.kubernetes.io/managed-by"}} {
		if object.Map(content, "metadata", mark[0]) == nil {
			object.Map(content, "metadata")[mark[0]] = map[string]any{}
		}
		object.Map(content, "metadata", mark[0])[mark[1]] = "any"
	}
	return content
}

func (u *update) reportAdoption(ctx context.Context, before, after *cluster.Live) {
	it := u.it
	u.adopted = true
	it.Foreign = false
	it.HelmRelease = types.NamespacedName{Namespace: before.Annotations["meta.helm.sh/release-namespace"], Name: before.Annotations["meta.helm.sh/release-name"]}
	it.Outcome.Reason = outcome.Because("adopted")
	if len(it.Adoption.From) > 0 {
		it.Outcome.Reason.Text += " from " + strings.Join(it.Adoption.From, ", ")
	}
	if removed := it.Adoption.Removed(before.Content, after.Content); len(removed) > 0 {
		it.Outcome.Note("adoption removes " + fields.List(removed))
	}
	for _, manager := range it.Adoption.From {
		if r, found := reconcilerOf(manager, before); found {
			u.state.Warn(r.warning(ctx, u.applier.read))
		}
	}
}

// reconciler is a controller that had applied an adopted object and, unlike kubectl or Helm, may do so again.
type reconciler struct {
	// product is what people call it, and workload how the name of its Deployment or StatefulSet ends.
	product, workload string
	// stop says how to make it let go without deleting anything.
	stop string
}

// reconcilerOf reads the marks that a manager had left on an object.
func reconcilerOf(manager string, live *cluster.Live) (reconciler, bool) {
	flux := func(kind, group string) reconciler {
		owner := "the " + kind + " that lists the objects"
		if name := live.Labels[group+"/name"]; name != "" {
			owner = kind + " " + live.Labels[group+"/namespace"] + "/" + name
		}
		return reconciler{"Flux", manager, "Set spec.suspend on " + owner + " before you delete it, or Flux deletes them too."}
	}
	switch manager {
	case fields.FluxHelm:
		return flux("HelmRelease", "helm.toolkit.fluxcd.io"), true
	case fields.FluxKustomize:
		return flux("Kustomization", "kustomize.toolkit.fluxcd.io"), true
	case fields.Argo, fields.ArgoController:
		application := "APPLICATION"
		if name, _, found := strings.Cut(live.Annotations["argocd.argoproj.io/tracking-id"], ":"); found {
			// One from outside Argo CD's own namespace is tracked as NAMESPACE_NAME.
			application = strings.Replace(name, "_", "/", 1)
		}
		return reconciler{"Argo CD", fields.ArgoController, "Make it forget them: argocd app delete " + application + " --cascade=false"}, true
	}
	return reconciler{}, false
}

// warning says whether the controller is still running.
func (r reconciler) warning(ctx context.Context, read *cluster.Reader) diag.Problem {
	message := r.product + " applied the adopted objects. It does not run in this cluster now, but may undo the adoption from another, or when it is started"
	switch workload, err := runningWorkload(ctx, read, r.workload); {
	case workload != "":
		message = fmt.Sprintf("%s is still running, as %s, and may undo the adoption", r.product, workload)
	case err != nil:
		message = r.product + " applied the adopted objects, and workloads cannot be listed to see whether it still runs"
	}
	return diag.Problem{Message: message, Hint: r.stop}
}

// runningWorkload finds a controller that is not scaled to zero. Its chart may have put a release's name before its own.
func runningWorkload(ctx context.Context, read *cluster.Reader, name string) (string, error) {
	for _, kind := range []object.Kind{object.Deployment, object.StatefulSet} {
		workloads, err := read.List(ctx, kind, "", "")
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(workloads, func(live *cluster.Live) bool {
			named := strings.HasSuffix(live.Name, name) || live.Labels["app.kubernetes.io/name"] == name
			return named && object.Int(live.Content, "spec", "replicas") > 0
		})
		if i >= 0 {
			return kind.ID(workloads[i].Namespace, workloads[i].Name).String(), nil
		}
	}
	return "", nil
}
