package fields

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"garboard.dev/garboard/internal/object"
)

// An apply removes the fields that its manager alone owned and no longer
// states. So moving ownership, which changes no value, decides what the next
// apply removes, and the object changes once, from one valid state to another.

// with returns m with entry i holding set. The server drops an empty entry by itself.
func (m Managed) with(i int, set *fieldpath.Set) Managed {
	raw, _ := set.ToJSON() // It fails only on values that JSON, where they came from, cannot hold.
	m = slices.Clone(m)
	m[i].FieldsV1 = metav1.NewFieldsV1(string(raw))
	return m
}

func (m Managed) give(manager, apiVersion string, set *fieldpath.Set) Managed {
	if !m.Has(manager) {
		now := metav1.Now()
		m = append(slices.Clone(m), metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion, FieldsType: "FieldsV1", Time: &now,
		})
	}
	return m.with(m.index(manager), m.owned(manager).Union(set))
}

func within(set *fieldpath.Set, roots []object.Path) *fieldpath.Set {
	found := fieldpath.NewSet()
	for path := range set.All() {
		converted := convert(path)
		if slices.ContainsFunc(roots, func(root object.Path) bool { return root.Covers(converted) }) {
			found.Insert(path)
		}
	}
	return found
}

// Release makes manager give up fields, so that leaving them out of its next
// apply keeps their values. It reports whether manager held any.
func (m Managed) Release(manager string, roots []object.Path) (Managed, bool) {
	owned := m.owned(manager)
	released := within(owned, roots)
	if released.Empty() {
		return m, false
	}
	return m.with(m.index(manager), owned.Difference(released)), true
}

// InVersion has the entries that name some versions of a group name another. It reports whether any did.
// The server converts an object to each entry's version at every apply, and fails if it cannot.
func (m Managed) InVersion(to schema.GroupVersion, from func(version string) bool) (Managed, bool) {
	var all Managed
	moved := false
	for _, entry := range m {
		if group, version, _ := strings.Cut(entry.APIVersion, "/"); group == to.Group && version != to.Version && from(version) {
			entry.APIVersion = to.String()
			moved = true
		}
		// A manager that updates has an entry for each version.
		i := slices.IndexFunc(all, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == entry.Manager && e.Operation == entry.Operation && e.Subresource == entry.Subresource && e.APIVersion == entry.APIVersion
		})
		if i < 0 {
			all = append(all, entry)
		} else {
			all = all.with(i, setOf(all[i]).Union(setOf(entry)))
		}
	}
	return all, moved
}

// Atomic returns the list or mapping around path that the server treats as one
// value, if there is one. A part of such a value cannot be left to someone else.
func (m Managed) Atomic(path object.Path) (object.Path, bool) {
	all := fieldpath.NewSet()
	for _, entry := range m {
		all = all.Union(setOf(entry))
	}
	for _, leaf := range paths(all.Leaves()) {
		// Whoever made a map owns it, and it is a leaf once its keys are no one's.
		if !isOpenMap(leaf) && len(leaf) < len(path) && path[:len(leaf)].Covers(leaf) {
			return leaf, true
		}
	}
	return nil, false
}

// isOpenMap reports whether path is a mapping to which anyone may add keys.
func isOpenMap(path object.Path) bool {
	return slices.Contains([]string{"data", "binaryData", "labels", "annotations"}, path[len(path)-1].Field)
}

// Adoption is the result of taking over from other managers.
type Adoption struct {
	Managed Managed
	From    []string
	// Moved is what they held. What the manifest does not state of it will go.
	Moved []object.Path
}

// The field managers of Flux and Argo CD. Argo CD writes RBAC objects, and old releases all objects, under its program's name.
const (
	FluxHelm       = "helm-controller"
	FluxKustomize  = "kustomize-controller"
	Argo           = "argocd-controller"
	ArgoController = "argocd-application-controller"
)

func isGitOps(manager string) bool {
	return slices.Contains([]string{FluxHelm, FluxKustomize, Argo, ArgoController}, manager)
}

// IsInstaller reports whether a manager is a tool that applies manifests, or restores them.
// "manager" is not one: ClusterResourceSet shares that name with many running operators.
func IsInstaller(manager string) bool {
	return isGitOps(manager) ||
		slices.Contains([]string{"flux", "helm", "kubectl", "kubectl-client-side-apply", "kubectl-create", "velero-server", lastAppliedManager}, manager)
}

// EmbeddedHelm names the program that has installed the object with Helm's library, under its own name, or returns "".
// CAAPH's is "manager", so its fields can be told only as a predecessor's.
func (m Managed) EmbeddedHelm() string {
	for _, manager := range m.Holders(object.Fields("metadata", "annotations", "meta.helm.sh/release-name")) {
		if _, ours := object.AddonOf(manager); !ours && !IsInstaller(manager) {
			return manager
		}
	}
	return ""
}

// HasGitOpsFields reports whether Flux or Argo CD holds fields that an adoption would move.
func (m Managed) HasGitOpsFields() bool {
	return slices.ContainsFunc(m, func(e metav1.ManagedFieldsEntry) bool {
		return isGitOps(e.Manager) && e.Subresource == "" && !setOf(e).Difference(operated(e)).Empty()
	})
}

// operated returns what Flux or Argo CD holds as the operator of its own kinds, such as a HelmRelease, and not as an installer.
func operated(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	if !isGitOps(entry.Manager) || entry.Operation != metav1.ManagedFieldsOperationUpdate {
		return fieldpath.NewSet()
	}
	return within(setOf(entry), []object.Path{object.Fields("metadata", "finalizers"), object.Fields("status")})
}

const lastAppliedManager = "kubectl-last-applied"

// Adopt moves to manager the fields of the managers that from picks.
func (m Managed) Adopt(manager, apiVersion string, from func(manager string) bool) Adoption {
	var adoption Adoption
	moved := fieldpath.NewSet()
	for _, entry := range m {
		if entry.Subresource != "" || entry.Manager == manager || !from(entry.Manager) {
			adoption.Managed = append(adoption.Managed, entry)
			continue
		}
		kept := operated(entry)
		taken := asData(setOf(entry)).Difference(kept)
		if !kept.Empty() {
			adoption.Managed = append(adoption.Managed, Managed{entry}.with(0, kept)...)
		}
		if !kept.Empty() && taken.Empty() {
			continue
		}
		moved = moved.Union(taken)
		if !slices.Contains(adoption.From, entry.Manager) {
			adoption.From = append(adoption.From, entry.Manager)
		}
	}
	if len(adoption.From) == 0 {
		return adoption
	}
	if from(lastAppliedManager) {
		// It holds a whole manifest, Secret values too, and server-side kubectl keeps it without owning it.
		moved.Insert(fieldpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation))
	}
	adoption.Moved = paths(moved)
	adoption.Managed = adoption.Managed.give(manager, apiVersion, moved)
	return adoption
}

// Removed lists the moved fields that before has and after lacks.
func (a Adoption) Removed(before, after map[string]any) []object.Path {
	return outermost(slices.DeleteFunc(slices.Clone(a.Moved), func(path object.Path) bool {
		return !path.In(before) || path.In(after)
	}))
}

// Obstacles is the result of claiming what stands in an apply's way.
type Obstacles struct {
	Managed Managed
	Paths   []object.Path
	// Rivals held some of them. The rest were the server's defaults.
	Rivals Holdings
}

// ClaimObstacles moves to manager the live fields that cannot stand beside the
// desired ones, so that its next apply removes them.
func (m Managed) ClaimObstacles(manager, apiVersion string, desired, live map[string]any) Obstacles {
	claimed := fieldpath.NewSet(obstacles(nil, "", desired, live)...)
	o := Obstacles{Managed: m, Paths: paths(claimed)}
	for i, entry := range m {
		held := within(setOf(entry), o.Paths)
		if held.Empty() || applies(entry, manager) {
			continue
		}
		claimed = claimed.Union(held)
		o.Rivals = o.Rivals.Add(entry.Manager, outermost(paths(held))...)
		o.Managed = o.Managed.with(i, setOf(entry).Difference(held))
	}
	o.Managed = o.Managed.give(manager, apiVersion, claimed)
	return o
}

// Succeed moves to manager the fields that a predecessor's updates own and that stated, which may be nil,
// holds. Whatever else is under that name may be an operator's, and stays. It reports whether any moved.
//
// The predecessor also owns what the server defaulted for it. That moves only if it lies within
// something that desired drops: left behind, a probe's defaults would make a probe with no handler.
func (m Managed) Succeed(manager, apiVersion, predecessor string, stated, desired map[string]any) (Managed, bool) {
	theirs := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == predecessor && e.Operation == metav1.ManagedFieldsOperationUpdate && e.Subresource == ""
	}
	held, moved := fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range m {
		if theirs(entry) {
			held = held.Union(setOf(entry))
		}
	}
	for path := range held.All() {
		if isStated(stated, convert(path)) {
			moved.Insert(path.Copy())
		}
	}
	ours := moved.Union(m.owned(manager))
	for path := range within(held, dropped(paths(ours), desired)).All() {
		if inOurItems(path, ours) {
			moved.Insert(path.Copy())
		}
	}
	if moved.Empty() {
		return m, false
	}
	for i, entry := range m {
		if theirs(entry) {
			m = m.with(i, setOf(entry).Difference(moved))
		}
	}
	return m.give(manager, apiVersion, moved), true
}

// isStated counts the old name of a pod's account, which the server fills in from the new one.
func isStated(content map[string]any, path object.Path) bool {
	last := len(path) - 1
	return path.In(content) || (path[last].Field == "serviceAccount" && append(path[:last:last], object.Selector{Field: "serviceAccountName"}).In(content))
}

// inOurItems is false for what lies in a list item that someone else has added.
func inOurItems(path fieldpath.Path, ours *fieldpath.Set) bool {
	for i, element := range path {
		if element.FieldName == nil && !ours.Has(path[:i+1]) {
			return false
		}
	}
	return true
}

// dropped lists the outermost parts of owned that desired lacks, but for those in which others may have keys.
func dropped(owned []object.Path, desired map[string]any) (roots []object.Path) {
	for _, path := range owned {
		depth := 1
		for depth <= len(path) && path[:depth].In(desired) {
			depth++
		}
		if depth <= len(path) && !isOpenMap(path[:depth]) && !slices.ContainsFunc(path[:depth], func(s object.Selector) bool { return s.Field == "metadata" }) {
			roots = append(roots, path[:depth])
		}
	}
	return roots
}
