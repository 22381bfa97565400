package rollout_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/rollout"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

// trait makes a cluster differ from one that has had revision 1 since it was new.
type trait func(*rollout.Cluster)

func cluster(name string, traits ...trait) rollout.Cluster {
	since := new(metav1.NewMicroTime(epoch))
	c := rollout.Cluster{Name: name, Stage: 1, Binding: &v1alpha1.AddonBinding{
		Spec:   v1alpha1.AddonBindingSpec{Revision: 1},
		Status: v1alpha1.AddonBindingStatus{Revision: 1, State: v1alpha1.StateReady, Sound: true, Passed: true, Since: since, SoundChangedAt: since},
	}}
	for _, apply := range traits {
		apply(&c)
	}
	return c
}

func offered(c *rollout.Cluster) { c.Binding.Spec.Revision, c.Binding.Spec.Turn = 2, 1 }

func changing(c *rollout.Cluster) {
	offered(c)
	rollout.Begin(c.Binding, v1alpha1.Census{})
	rollout.Arrive(c.Binding.Spec, &c.Binding.Status, epoch)
}

func soaking(c *rollout.Cluster) { changing(c); c.Binding.Status.Sound = true }
func passed(c *rollout.Cluster)  { soaking(c); c.Binding.Status.Passed = true }
func broken(c *rollout.Cluster)  { changing(c); c.Binding.Status.Broken = true }
func idle(c *rollout.Cluster)    { passed(c); c.Binding.Status.Unproven = "runs no pod" }
func canary(c *rollout.Cluster)  { c.Stage = 0 }
func down(c *rollout.Cluster)    { c.Binding.Status.State = v1alpha1.StateUnreachable }
func paused(c *rollout.Cluster)  { c.Paused = true }
func stale(c *rollout.Cluster)   { c.Stale = true }
func left(c *rollout.Cluster)    { c.Left = true }
func pinned(c *rollout.Cluster)  { c.Pin = 1 }
func unbound(c *rollout.Cluster) { c.Binding = nil }

func relabelled(c *rollout.Cluster) {
	c.Binding.Status.AwaitsTurn, c.Binding.Status.AwaitsTurnSince = []string{"a label"}, new(metav1.NewMicroTime(epoch))
}

func rotated(c *rollout.Cluster) { relabelled(c); c.Binding.Status.Rotated = true }

// hurtByInput has been harmed in a turn that left it at revision 1.
func hurtByInput(c *rollout.Cluster) {
	c.Binding.Spec.Turn = 1
	rollout.Begin(c.Binding, v1alpha1.Census{})
	rollout.Arrive(c.Binding.Spec, &c.Binding.Status, epoch)
	c.Binding.Status.Broken = true
}

// told reads "STATE REASON: CLUSTER=REVISION/TURN -UNBOUND", with the last good revision in brackets if it has changed.
func told(in rollout.Input, d rollout.Decision) string {
	text := strings.TrimSpace(string(d.State)+" "+cmp.Or(d.Waiting, &v1alpha1.Wait{}).Reason) + ":"
	for _, name := range slices.Sorted(maps.Keys(d.Assign)) {
		spec := d.Assign[name]
		text += fmt.Sprintf(" %s=%d/%d", name, spec.Revision, spec.Turn) + map[bool]string{true: " leaves"}[spec.Leave] + map[bool]string{true: " excused"}[spec.Excused]
	}
	for _, name := range d.Unbind {
		text += " -" + name
	}
	if d.LastGood != in.LastGood {
		text += fmt.Sprintf(" [%d]", d.LastGood)
	}
	return text
}

func TestDecisions(t *testing.T) {
	type option = func(*rollout.Input)
	halted := func(in *rollout.Input) {
		in.Halt, in.Halts = &v1alpha1.Halt{Number: 1, Revision: 2, Clusters: []string{"a"}}, 1
	}
	late := func(in *rollout.Input) { in.Now = minute(10) }
	held := func(in *rollout.Input) { in.Held = true }
	waived := func(in *rollout.Input) { in.Stages[0].Waived = true }
	rolledOut := func(in *rollout.Input) { in.LastGood, in.Good = 2, []int64{1, 2} }
	atFirst := func(in *rollout.Input) { in.Target = 1 }
	third := func(in *rollout.Input) { in.Target = 3 }
	clears := func(in *rollout.Input) { in.Target, in.Clears = 1, true }
	// The target is 2, the last good revision 1, and one cluster changes at a time. a is the canary, unless it is left out.
	for name, c := range map[string]struct {
		a, b    []trait
		options []option
		want    string
	}{
		"the canary is first":            {nil, nil, nil, "Progressing: a=2/1"},
		"it soaks":                       {[]trait{soaking}, nil, nil, "Progressing:"},
		"it has passed":                  {[]trait{passed}, nil, nil, "Progressing: b=2/1"},
		"all have passed":                {[]trait{passed}, []trait{passed}, nil, "Complete: [2]"},
		"it runs no pod":                 {[]trait{idle}, nil, nil, "Progressing Unproven:"},
		"it does not answer":             {[]trait{down}, nil, []option{late}, "Progressing Unproven:"},
		"no one serves it":               {[]trait{stale}, nil, nil, "Progressing Unproven:"},
		"it is pinned":                   {[]trait{pinned}, nil, nil, "Progressing Unproven:"},
		"its stage is optional":          {[]trait{down}, nil, []option{waived}, "Progressing: b=2/1"},
		"its stage is empty":             {[]trait{left}, nil, nil, "Progressing Unproven: -a"},
		"the rest does not answer":       {[]trait{passed}, []trait{down}, nil, "Progressing Unproven:"},
		"it is lost before its turn":     {[]trait{offered, down}, nil, nil, "Progressing Unproven: a=1/0"},
		"it is lost in its turn":         {[]trait{soaking, down}, nil, nil, "Progressing:"},
		"it is lost for too long":        {[]trait{soaking, down}, nil, []option{late}, "Halted:"},
		"it is lost after its turn":      {[]trait{passed, down}, nil, []option{late}, "Progressing: b=2/1"},
		"it is paused in its turn":       {[]trait{changing, paused}, nil, []option{late, waived}, "Progressing:"},
		"it leaves in its turn":          {[]trait{changing, left}, nil, []option{waived}, "Halted: -a"},
		"it is pinned in its turn":       {[]trait{changing, pinned}, nil, []option{waived}, "Halted: a=1/2"},
		"it is harmed and pinned there":  {[]trait{broken, func(c *rollout.Cluster) { c.Pin = 2 }}, nil, []option{waived}, "Halted:"},
		"it is harmed":                   {[]trait{broken}, []trait{offered}, nil, "Halted: b=1/0"},
		"it is harmed and paused":        {[]trait{broken, paused}, nil, []option{halted, waived}, "Halted:"},
		"it is harmed and has left":      {[]trait{unbound, left}, nil, []option{halted, waived}, "Halted:"},
		"it has recovered":               {[]trait{passed}, nil, []option{halted}, "Progressing: b=2/1"},
		"the halt is lifted":             {[]trait{broken}, nil, []option{halted, func(in *rollout.Input) { in.Lift = 1 }}, "Progressing: a=2/1 excused b=2/1"},
		"a fix comes":                    {[]trait{broken}, nil, []option{halted, func(in *rollout.Input) { in.Target = 3 }}, "Progressing: a=3/2"},
		"a fix for a later stage":        {[]trait{passed}, []trait{broken}, []option{third}, "Progressing: a=3/2"},
		"the canary is new to the fault": {nil, []trait{broken}, []option{third}, "Progressing: b=3/2"},
		"and there is room for both":     {nil, []trait{broken}, []option{third, func(in *rollout.Input) { in.MaxUnavailable = 2 }}, "Progressing: a=3/1"},
		"and the other needs approval":   {nil, []trait{broken}, []option{third, func(in *rollout.Input) { in.Stages[1].NeedsApproval = true }}, "Progressing AwaitingApproval:"},
		"a rollback ignores a hold":      {[]trait{broken}, []trait{passed}, []option{halted, held, atFirst}, "Progressing: a=1/2 b=1/2"},
		"a hold":                         {nil, nil, []option{held}, "Progressing Held:"},
		"a new cluster in a hold":        {nil, []trait{unbound}, []option{held}, "Progressing Held: b=1/0"},
		"approval":                       {nil, nil, []option{func(in *rollout.Input) { in.Stages[0].NeedsApproval = true }}, "Progressing AwaitingApproval:"},
		"a window":                       {nil, nil, []option{func(in *rollout.Input) { in.Stages[0].OpensAt = minute(5) }}, "Progressing OutsideWindow:"},
		"those that return":              {nil, nil, []option{rolledOut}, "Progressing: a=2/1"},
		"one that returns is harmed":     {[]trait{passed}, []trait{broken}, []option{rolledOut}, "Halted: [1]"},
		"a Secret in a halt":             {[]trait{broken}, []trait{rotated}, []option{halted}, "Halted: b=1/1"},
		"its turn stands":                {[]trait{broken}, []trait{rotated, func(c *rollout.Cluster) { c.Binding.Spec.Turn = 1 }}, []option{halted}, "Halted:"},
		"a label in a halt":              {[]trait{broken}, []trait{relabelled}, []option{halted}, "Halted:"},
		"a Secret in a hold":             {nil, []trait{rotated}, []option{held}, "Progressing Held:"},
		"a Secret before an approval":    {[]trait{passed}, []trait{rotated}, []option{func(in *rollout.Input) { in.Stages[1].NeedsApproval = true }}, "Progressing AwaitingApproval: b=1/1"},
		"a Secret before its window":     {[]trait{passed}, []trait{rotated}, []option{func(in *rollout.Input) { in.Stages[1].OpensAt = minute(5) }}, "Progressing OutsideWindow:"},
		"a Secret under a pin":           {[]trait{passed}, []trait{rotated, pinned}, []option{rolledOut}, "Complete: b=1/1"},
		"a Secret with no place":         {[]trait{changing}, []trait{rotated, pinned}, nil, "Progressing:"},
		"a Secret that has done harm":    {[]trait{hurtByInput}, []trait{rotated}, []option{atFirst}, "Halted:"},
		"labels change":                  {[]trait{relabelled}, []trait{relabelled}, []option{atFirst}, "Progressing: a=1/1"},
		"the label is the cure":          {[]trait{broken, relabelled}, []trait{relabelled}, []option{halted}, "Halted: a=2/2"},
		"one leaves a set that clears":   {nil, []trait{left}, []option{clears}, "Progressing: b=1/1 leaves"},
		"all leave it":                   {[]trait{left}, []trait{left}, []option{clears}, "Complete MassPrune:"},
		"all may leave it":               {[]trait{left}, []trait{left}, []option{clears, func(in *rollout.Input) { in.MayEmpty = true }}, "Progressing: a=1/1 leaves"},
	} {
		in := rollout.Input{
			Terms: rollout.Terms{Target: 2, LastGood: 1, Timeout: 10 * time.Minute}, Good: []int64{1}, Now: minute(1), MaxUnavailable: 1,
			Stages: []rollout.Stage{{Name: "canary"}, {Name: rollout.Rest}},
		}
		for _, one := range []rollout.Cluster{cluster("a", append(c.a, canary)...), cluster("b", c.b...)} {
			if !one.Left || one.Binding != nil {
				in.Clusters = append(in.Clusters, one)
			}
		}
		for _, apply := range c.options {
			apply(&in)
		}
		if got := told(in, rollout.Decide(in)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPhases(t *testing.T) {
	for want, c := range map[rollout.Phase]rollout.Cluster{
		rollout.Due: cluster("a"), rollout.Absent: cluster("a", down), rollout.Changing: cluster("a", changing), rollout.Soaking: cluster("a", soaking),
		rollout.Updated: cluster("a", passed), rollout.Harmed: cluster("a", broken), rollout.Pinned: cluster("a", pinned),
	} {
		if got := rollout.PhaseOf(rollout.Terms{Target: 2, LastGood: 1}, c, epoch); got != want {
			t.Errorf("got phase %d, want %d", got, want)
		}
	}
}
