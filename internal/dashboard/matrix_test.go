package dashboard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/report"
)

type status = v1alpha1.AddonBindingStatus

// rowText reads "STATE: CELL, CELL" for a set of cni, dns and new.
func rowText(t *testing.T, s status) string {
	set := report.Set{Set: addonset.Of(&v1alpha1.AddonSet{}), Bindings: []v1alpha1.AddonBinding{{Status: s}}}
	set.Spec.Addons = []v1alpha1.Addon{{Name: "cni"}, {Name: "dns", DependsOn: []string{"cni"}}, {Name: "new"}}
	m := matrix{all: entries{}}
	m.add(set)
	row := entry[binding](t, m.all, "binding/")
	var cells []string
	for _, c := range row.Cells {
		text := c.Addon + " " + string(c.State)
		for _, more := range [][2]string{{" over ", string(c.Health)}, {" was ", string(c.Last)}, {" behind ", c.BlockedBy}} {
			if more[1] != "" {
				text += more[0] + more[1]
			}
		}
		cells = append(cells, text+strings.Repeat(" +cause", len(c.Causes)))
	}
	return fmt.Sprintf("%s%s: %s", row.State, strings.Repeat(" +fight", len(row.Fights)), strings.Join(cells, ", "))
}

func TestRows(t *testing.T) {
	addons := func(cni, dns v1alpha1.State, causes ...v1alpha1.Cause) []v1alpha1.AddonStatus {
		return []v1alpha1.AddonStatus{{Name: "cni", State: cni}, {Name: "dns", State: dns, Causes: causes}}
	}
	ready, fights := addons("Ready", "Ready"), []v1alpha1.Cause{{Addon: "dns"}}
	why := v1alpha1.Cause{Code: "not-ready", Message: "needs Deployment a/b to be ready"}
	const earlier = -1 // The binding's turn is 0.
	for _, c := range []struct {
		name string
		status
		want string
	}{
		{"new", status{}, "pending: cni pending, dns pending, new pending"},
		{"ready", status{State: "Ready", Addons: ready}, "ready: cni ready, dns ready"},
		{"lapsed", status{State: "Ready", Addons: ready, Turn: earlier}, "pending: cni pending was ready, dns pending was ready, new pending"},
		{"a failure stands", status{State: "Failed", Addons: addons("Ready", "Failed", why), Turn: earlier},
			"failed: cni pending was ready, dns failed +cause, new pending"},
		{"failed as a whole", status{State: "Failed", Cause: &why, Addons: addons("Ready", "Failed", why)},
			"failed: cni failed was ready, dns failed was failed, new failed"},
		{"unreachable", status{State: "Unreachable", Cause: &why, Addons: ready, Fights: fights},
			"unreachable: cni unknown was ready, dns unknown was ready, new unknown"},
		{"suspended", status{State: "Suspended", Cause: &why}, "suspended: cni unknown, dns unknown, new unknown"},
		{"fight", status{State: "Ready", Addons: ready, Fights: fights}, "fight +fight: cni ready, dns fight over ready"},
		{"pending after a fight", status{State: "Pending", Addons: ready, Fights: fights}, "pending: cni pending was ready, dns pending was ready, new pending"},
		{"failed in a fight", status{State: "Failed", Addons: addons("Ready", "Failed"), Fights: fights}, "failed +fight: cni ready, dns failed"},
		{"blocked without dependsOn", status{State: "Waiting", Addons: addons("Ready", "Waiting", why, v1alpha1.Cause{BlockedBy: "certs"})},
			"waiting: cni ready, dns waiting behind certs +cause +cause"},
		{"a dependency is merely unwell too", status{State: "Waiting", Addons: addons("Applied", "Waiting", why)}, "waiting: cni applied, dns waiting +cause"},
	} {
		if got := rowText(t, c.status); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestOneAddonsRepairsDoNotCrowdOutAnothers(t *testing.T) {
	var events []*corev1.Event
	for i, addon := range strings.Fields("dns" + strings.Repeat(" cni", 2*mostRepairs)) {
		events = append(events, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationAddon: addon, v1alpha1.AnnotationDrift: fmt.Sprint(i)}},
			Message:    fmt.Sprint("cluster a: ", i), EventTime: metav1.NewMicroTime(time.Unix(int64(i), 0)),
		})
	}
	var got []string
	for _, r := range repairsOf(events)[""] {
		got = append(got, r.Addon+r.Message)
	}
	if got, want := strings.Join(got, " "), "cni20 cni19 cni18 cni17 cni16 cni15 cni14 cni13 cni12 cni11 dns0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
