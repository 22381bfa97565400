package worker

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/revision"
)

// Inputs is the addon.Screen of one set on one cluster, for one turn. It gives each question its first answer
// again, and notes those whose answers have changed since.
type Inputs struct {
	cluster *Cluster

	mu     sync.Mutex
	stored v1alpha1.Inputs
	// open takes every answer as it comes.
	open bool
	// values holds the variables in use, which are stored nowhere.
	values map[string]discover.Value
	// changed holds what waits for the next turn, and whether that is the value of a Secret.
	changed map[string]bool
	// awaiting names the add-ons that the next turn enables, or gives another source.
	awaiting []string
}

// NewInputs goes on from what a binding has stored, if that is about its turn.
func NewInputs(c *Cluster, spec v1alpha1.AddonBindingSpec) *Inputs {
	in := &Inputs{cluster: c, stored: v1alpha1.Inputs{Turn: spec.Turn}, values: map[string]discover.Value{}, changed: map[string]bool{}}
	if spec.Inputs != nil && spec.Inputs.Turn == spec.Turn {
		spec.Inputs.DeepCopyInto(&in.stored)
	}
	return in
}

// SetOpen says whether changes pass, as they do while a cluster is first installed.
func (in *Inputs) SetOpen(open bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.open = open
}

// Stored returns what the binding should hold, which is nil if nothing has been asked.
func (in *Inputs) Stored() *v1alpha1.Inputs {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.open || len(in.stored.Facts)+len(in.stored.Variables)+len(in.stored.Entry) == 0 {
		return nil
	}
	return in.stored.DeepCopy()
}

// Changed names what waits for the next turn.
func (in *Inputs) Changed() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Sorted(maps.Keys(in.changed))
}

// Rotated reports whether something waits for the next turn, and all of it is new values of Secrets.
func (in *Inputs) Rotated() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.changed) > 0 && !slices.Contains(slices.Collect(maps.Values(in.changed)), false)
}

// followCluster forgets all about a cluster that has been made anew.
func (in *Inputs) followCluster() {
	uid := in.cluster.UID()
	if uid != "" && in.stored.ClusterUID != "" && uid != in.stored.ClusterUID {
		in.stored = v1alpha1.Inputs{Turn: in.stored.Turn}
		clear(in.values)
		clear(in.changed)
	}
	if uid != "" {
		in.stored.ClusterUID = uid
	}
}

// answer returns the first answer to a question.
func (in *Inputs) answer(answers *map[string]string, name, now, words string) string {
	in.followCluster()
	if *answers == nil {
		*answers = map[string]string{}
	}
	if _, asked := (*answers)[name]; !asked || in.open {
		(*answers)[name] = now
	}
	delete(in.changed, words)
	if (*answers)[name] != now {
		in.changed[words] = false
	}
	return (*answers)[name]
}

// Fact implements addon.Screen.
func (in *Inputs) Fact(name, now string) string {
	// Pods that have the old endpoint are cut off, so to wait would be the harm.
	if name == "apiHost" || name == "apiPort" {
		return now
	}
	// A tenant may be able to write the binding.
	if member.IsFixed(name) {
		return now
	}
	_, shown := facts.CutAsk(name)
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.answer(&in.stored.Facts, name, now, "a change to ${cluster."+shown+"}")
}

// Variable implements addon.Screen. After a restart the earlier value is not known, and the add-on waits.
func (in *Inputs) Variable(name string, now discover.Value) (discover.Value, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	// Only those who may read the object know its UID, so no one else can try values.
	mac := hmac.New(sha256.New, []byte(now.UID))
	fmt.Fprint(mac, now.Absent, now.Text)
	digest := fmt.Sprintf("%.12x", mac.Sum(nil))
	words := "a change to " + name
	if in.answer(&in.stored.Variables, name, digest, words) == digest {
		in.values[name] = now
	} else {
		in.changed[words] = now.Secret && !now.Absent
	}
	value, known := in.values[name]
	return value, known
}

const (
	enabling    = "enabling or disabling an add-on"
	otherSource = "another source for add-on "
)

// Entry returns the cluster's entry as it decides which add-ons are enabled, and which sources they have. Choices tells that for some entry.
func (in *Inputs) Entry(now revision.Entry, choices func(revision.Entry) map[string]string) revision.Entry {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.followCluster()
	if in.stored.Entry == nil || in.open {
		in.stored.Entry = maps.Clone(now)
	}
	for name, value := range now {
		if member.IsFixed(name) {
			in.stored.Entry[name] = value
		}
	}
	maps.DeleteFunc(in.changed, func(words string, _ bool) bool { return words == enabling || strings.HasPrefix(words, otherSource) })
	had, due := choices(in.stored.Entry), choices(now)
	in.awaiting = nil
	if maps.Equal(had, due) {
		return now
	}
	if !maps.EqualFunc(had, due, func(_, _ string) bool { return true }) {
		in.changed[enabling] = false
	}
	for name, choice := range due {
		before, enabled := had[name]
		if enabled && before != choice {
			in.changed[otherSource+name] = false
		}
		if !enabled || before != choice {
			in.awaiting = append(in.awaiting, name)
		}
	}
	return in.stored.Entry
}

// Awaiting names the add-ons that the last Entry has kept from being enabled, or from another source. There are none if in is nil.
func (in *Inputs) Awaiting() []string {
	if in == nil {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Sorted(slices.Values(in.awaiting))
}
