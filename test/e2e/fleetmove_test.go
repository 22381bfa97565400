package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/object"
)

// luggage is what a set takes along to another management cluster.
type luggage struct {
	set   *v1alpha1.AddonSet
	owned []client.Object
}

// pack stops the controller, and deletes the set with all that it owns.
func (f *fleetCase) pack(controller *run) luggage {
	controller.interrupt().exits(0)
	var revisions corev1.SecretList
	var bindings v1alpha1.AddonBindingList
	for _, list := range []client.ObjectList{&revisions, &bindings} {
		f.must(f.api.List(f.t.Context(), list, client.InNamespace(f.name), client.MatchingLabels{v1alpha1.LabelSet: "base"}))
	}
	l := luggage{set: f.set("base")}
	for i := range revisions.Items {
		l.owned = append(l.owned, &revisions.Items[i])
	}
	for i := range bindings.Items {
		l.owned = append(l.owned, &bindings.Items[i])
	}
	for _, o := range append(l.owned, l.set) {
		f.must(client.IgnoreNotFound(f.api.Delete(f.t.Context(), o)))
	}
	return l
}

// unpack creates an object anew, and so with another UID and no status. Its owner, if it is to have one, must exist.
func (f *fleetCase) unpack(o client.Object, owner *v1alpha1.AddonSet) {
	o.SetUID("")
	o.SetResourceVersion("")
	o.SetManagedFields(nil)
	refs := o.GetOwnerReferences()
	o.SetOwnerReferences(nil)
	if owner != nil {
		refs[0].UID = owner.UID
		o.SetOwnerReferences(refs)
	}
	f.must(f.api.Create(f.t.Context(), o))
}

func TestFleetMovePinsBadRevision(t *testing.T) {
	f, controller := runningCase(t, "move-pins-bad-revision")
	f.edit("agent:v1", "agent:bad")
	f.hurry("canary", "0 of 3 pods")
	f.awaitSet("base", "RolledBack")

	f.unpack(f.pack(controller).set, nil)
	f.put(f.load("older.yaml")...)
	f.controller()
	for _, set := range []string{"base", "older"} {
		f.awaitSet(set, "Halted", "it has come without its revisions")
	}
	f.fleet("status", "older").exits(1).says("the next change is rolled out", "garboard fleet resume older")
	f.keepsTags("v1 v1 v1")
	f.a.lacks("daemonset/dns")

	f.edit("agent:bad", "agent:fixed")
	f.awaitTags("fixed fixed fixed")
	f.awaitSet("base", "Ready")
	f.fleet("resume", "older", "--lift-halt").exits(0)
	f.awaitSet("older", "Ready")
}

func TestHaltAndRollbackSurviveAMoveAndARestore(t *testing.T) {
	f, controller := runningCase(t, "pause-resumes-bad-rollout")
	f.edit("agent:v1", "agent:bad")
	f.hurry("canary", "0 of 3 pods")

	// clusterctl makes owners first, and a controller runs there already.
	l := f.pack(controller)
	controller = f.controller()
	f.unpack(l.set, nil)
	f.awaitSet("base", "Halted", "without its revisions")
	for _, o := range l.owned[2:] {
		f.unpack(o, l.set)
	}
	for _, o := range l.owned[:2] {
		f.unpack(o, l.set)
	}
	f.awaitSet("base", "Halted", "revision 2 has halted: cluster canary")
	f.b.remove("daemonset/agent")
	f.keepsTags("bad v1 v1")
	f.fleet("rollback", "base").exits(0).says("from revision 2 to 1")
	f.awaitSet("base", "RolledBack", "revision 1 in place of 2")

	// A restore drops the owners, and makes the set last.
	l = f.pack(controller)
	for _, o := range append(l.owned, l.set) {
		f.unpack(o, nil)
	}
	f.controller()
	f.awaitSet("base", "RolledBack", "revision 1 in place of 2")
	f.neverChanged(f.b, f.c)
	f.edit("agent:bad", "agent:fixed")
	f.awaitGood(3)
	want(t, "what the clusters have", f.tags(), "fixed fixed fixed")
}

func TestFleetRollbackRestoresRevokedCredential(t *testing.T) {
	f, _ := runningCase(t, "rollback-restores-revoked-credential")
	passwords := func() string {
		return f.a.password("cloud") + " " + f.b.password("cloud") + " " + f.c.password("cloud")
	}
	f.edit("agent:v1", "agent:subtle")
	f.awaitGood(2)
	f.edit("password: first", "password: second")
	f.awaitGood(3)
	written := f.a.get("secrets/cloud").GetResourceVersion()
	f.fleet("rollback", "base", "--to", "1").exits(0)
	f.awaitSet("base", "RolledBack", "at revision 4, which keeps cni rolled back")
	want(t, "what the clusters have", f.tags()+" "+passwords(), "v1 v1 v1 second second second")
	want(t, "the Secret's resourceVersion", f.a.get("secrets/cloud").GetResourceVersion(), written)

	f.edit("password: second", "password: third")
	f.awaitGood(5)
	want(t, "what the clusters have", f.tags()+" "+passwords(), "v1 v1 v1 third third third")
	var changed []string
	for _, entry := range f.set("base").Status.History {
		changed = append(changed, strings.Join(entry.Changed, "+"))
	}
	want(t, "what each revision changed", strings.Join(changed, " "), "cni+creds cni creds cni creds")

	f.edit("agent:subtle", "agent:fixed")
	f.awaitSet("base", "Ready", "revision 6")
}

// releasedFleet is what commit 1fa5096 left behind while the canary of the case pause-resumes-bad-rollout was changing to agent:v2.
type releasedFleet struct {
	Management []map[string]any   `json:"management"`
	Clusters   [][]map[string]any `json:"clusters"`
}

// restoreReleased makes those objects again, with their statuses. Servers give out their own UIDs, so each mention of one is rewritten.
func (f *fleetCase) restoreReleased() {
	data, err := os.ReadFile("testdata/released-fleet-1fa5096.json")
	f.must(err)
	var stored releasedFleet
	f.must(json.Unmarshal([]byte(nameMark.ReplaceAllString(string(data), f.name)), &stored))
	var uids []string
	create := func(s *story, content map[string]any) {
		text, _ := json.Marshal(content)
		o := &unstructured.Unstructured{}
		f.must(o.UnmarshalJSON([]byte(strings.NewReplacer(uids...).Replace(string(text)))))
		old, ref := string(o.GetUID()), fmt.Sprintf("%ss/%s/%s", strings.ToLower(o.GetKind()), o.GetNamespace(), o.GetName())
		o.SetUID("")
		resource, name := s.resource(ref)
		var live *unstructured.Unstructured
		switch {
		case o.GetKind() == "Namespace" && name == "kube-system":
			live = s.get(ref)
		case o.GetLabels()[object.LabelManaged] == "true" && o.GetLabels()[object.LabelInventory] == "":
			live, err = resource.Apply(f.t.Context(), name, o, metav1.ApplyOptions{FieldManager: object.Manager("cni")})
		default:
			live, err = resource.Create(f.t.Context(), o, metav1.CreateOptions{})
		}
		f.must(err)
		if status := o.Object["status"]; status != nil {
			live.Object["status"] = status
			_, err = resource.UpdateStatus(f.t.Context(), live, metav1.UpdateOptions{})
			f.must(err)
		}
		uids = append(uids, old, string(live.GetUID()), "."+old[:8]+".", "."+string(live.GetUID())[:8]+".")
	}
	for i, s := range f.all() {
		for _, content := range stored.Clusters[i] {
			create(s, content)
		}
	}
	for _, content := range stored.Management {
		create(f.story, content)
	}
}

// The stored revisions name this story's namespace, so the test must keep its name.
func TestReleasedRolloutCarriesOn(t *testing.T) {
	f := inCase(t, "pause-resumes-bad-rollout", 3)
	f.setPods(func(_ *story, _, image string) int32 {
		if strings.HasSuffix(image, ":v2") {
			return 0
		}
		return 3
	})
	f.restoreReleased()
	f.controller()
	f.patch("admin", "addonset/base", `{"spec": {"rollout": {"timeout": "1s"}}}`)
	f.awaitSet("base", "Halted", "revision 2 has halted: cluster canary")
	f.keepsTags("v2 v1 v1")
	f.neverChanged(f.all()...)

	f.patch("admin", "addonset/base", `{"spec": {"rollout": {"timeout": "1h"}}}`)
	f.setPods(unlessBad)
	f.awaitSet("base", "Ready", "all 3 clusters are ready at revision 2")
	f.fleet("rollback", "base").exits(0).says("from revision 2 to 1")
	f.awaitTags("v1 v1 v1")
}
