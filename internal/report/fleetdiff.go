package report

import (
	"io"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
)

// DiffGroup is the clusters on which a set would do the same. A set that matches none has a group with no Result.
type DiffGroup struct {
	Namespace, Set string
	Clusters       []string
	Result         *outcome.Result
}

// GroupDiffs takes a dry run for each cluster. The largest group comes first.
func GroupDiffs(set metav1.Object, results map[string]*outcome.Result) (groups []DiffGroup) {
	index := map[string]int{}
	for _, cluster := range slices.Sorted(maps.Keys(results)) {
		var text strings.Builder
		Printer{Out: &text}.dryRun(results[cluster])
		i, seen := index[text.String()]
		if !seen {
			i = len(groups)
			index[text.String()] = i
			groups = append(groups, DiffGroup{Namespace: set.GetNamespace(), Set: set.GetName(), Result: results[cluster]})
		}
		groups[i].Clusters = append(groups[i].Clusters, cluster)
	}
	if len(groups) == 0 {
		return []DiffGroup{{Namespace: set.GetNamespace(), Set: set.GetName(), Clusters: []string{}}}
	}
	slices.SortStableFunc(groups, func(a, b DiffGroup) int { return len(b.Clusters) - len(a.Clusters) })
	return groups
}

func (p Printer) dryRun(result *outcome.Result) {
	p.Diff(result)
	if !Differs(result) && result.State() == outcome.Applied {
		p.Line("No change.")
	}
	p.Warnings(result.Warnings)
	p.Errors(result.Errors)
	p.Causes(result)
}

func (p Printer) FleetDiff(groups []DiffGroup) {
	p.diffGroups(groups, "a Cluster API Cluster, or a kubeconfig Secret labelled "+v1alpha1.LabelCluster+"=true")
}

// diffGroups takes what counts as a cluster for this kind of set.
func (p Printer) diffGroups(groups []DiffGroup, cluster string) {
	for i, g := range groups {
		if i > 0 {
			p.Line("")
		}
		title, check := g.Namespace+"/"+g.Set, "clusterSelector, -n and --context. A cluster is in the set's namespace, and"
		if g.Namespace == "" {
			title, check = v1alpha1.KindClusterAddonSet+" "+g.Set, "namespaceSelector, its clusterSelector and --context. A cluster"
		}
		if g.Result == nil {
			p.line(bold, "== %s matches no cluster", title)
			p.Line("Check its %s is %s.", check, cluster)
			continue
		}
		p.line(bold, "== %s on %s: %s", title, phrase.Count(len(g.Clusters), "cluster"), someOf(g.Clusters))
		p.dryRun(g.Result)
	}
}

type jsonGroup struct {
	Namespace string     `json:"namespace"`
	Set       string     `json:"set"`
	Clusters  []string   `json:"clusters"`
	Result    jsonResult `json:"result,omitzero"`
}

func newJSONGroups(groups []DiffGroup) []jsonGroup {
	out := make([]jsonGroup, len(groups))
	for i, g := range groups {
		out[i] = jsonGroup{Namespace: g.Namespace, Set: g.Set, Clusters: g.Clusters}
		if g.Result != nil {
			out[i].Result = newJSONResult(g.Result)
		}
	}
	return out
}

func FleetDiffJSON(w io.Writer, groups []DiffGroup) error {
	return WriteJSON(w, struct {
		jsonHeader
		Groups []jsonGroup `json:"groups"`
	}{jsonHeader{jsonVersion, "FleetDiff"}, newJSONGroups(groups)})
}

// HandoverOutcome is what a command did with a ClusterResourceSet. The values are public contract.
type HandoverOutcome string

const (
	WouldTakeOver    HandoverOutcome = "would-take-over"
	TakenOver        HandoverOutcome = "taken-over"
	AlreadyTakenOver HandoverOutcome = "already-taken-over"
	LeftPaused       HandoverOutcome = "left-paused"
	Released         HandoverOutcome = "released"
	ReleasedPaused   HandoverOutcome = "released-paused"
	NotTakenOver     HandoverOutcome = "not-taken-over"
)

// Handover is one set that changes hands, and for a takeover, what will be applied.
type Handover struct {
	Namespace, Name string
	Outcome         HandoverOutcome
	Groups          []DiffGroup
}

// Handovers writes what will be applied, and then a line for each set.
func (p Printer) Handovers(all []Handover) {
	var groups []DiffGroup
	var rows [][]string
	for _, h := range all {
		groups = append(groups, h.Groups...)
		rows = append(rows, []string{h.Name, map[HandoverOutcome]string{
			WouldTakeOver:    "would be taken over",
			TakenOver:        "is taken over; `garboard fleet status` follows it, and `garboard crs release` gives it back",
			AlreadyTakenOver: "was taken over already",
			LeftPaused:       "is paused, and left alone; name it to take it over",
			Released:         "is Cluster API's again",
			ReleasedPaused:   "is Cluster API's again, and paused as it was before",
			NotTakenOver:     "is not taken over",
		}[h.Outcome]})
	}
	p.diffGroups(groups, "a Cluster API Cluster")
	if len(groups) > 0 {
		p.Line("")
	}
	p.table("", rows)
}

func HandoversJSON(w io.Writer, all []Handover) error {
	type jsonHandover struct {
		Namespace string          `json:"namespace"`
		Name      string          `json:"name"`
		Outcome   HandoverOutcome `json:"outcome"`
		Groups    []jsonGroup     `json:"groups,omitempty"`
	}
	out := make([]jsonHandover, len(all))
	for i, h := range all {
		out[i] = jsonHandover{h.Namespace, h.Name, h.Outcome, newJSONGroups(h.Groups)}
	}
	return WriteJSON(w, struct {
		jsonHeader
		Sets []jsonHandover `json:"sets"`
	}{jsonHeader{jsonVersion, "Handover"}, out})
}
