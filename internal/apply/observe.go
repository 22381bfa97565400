package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// Observer finds out, at the start of a pass, how each open item stands in the cluster.
type Observer struct {
	State   *work.State
	Explain *explain.Explainer
	Writer  cluster.Writer
	// Tolerated holds the objects whose drift this pass does not repair.
	Tolerated map[object.ID]bool
}

// viewOf is the least that tells whether an object is unchanged. Secrets are
// compared in memory, so that no digest of their values is ever stored, and a
// Job's or Pod's status decides whether it may be replaced.
func viewOf(id object.ID) cluster.View {
	return cluster.View(id.Is(object.Secret) || id.Is(object.Job) || id.Is(object.Pod))
}

// Looks says what must be read for Take.
func (o Observer) Looks() map[*work.Item]*cluster.Look {
	looks := map[*work.Item]*cluster.Look{}
	for _, it := range o.State.Items {
		resource, served := o.Explain.Cluster.Kinds.Nearest(it.Resource.GroupVersionKind)
		if it.Open() && served {
			looks[it] = &cluster.Look{Resource: resource, ID: it.ID, View: viewOf(it.ID), Labelled: o.State.Entry(it).Fields != ""}
		}
	}
	return looks
}

// Take notes what the looks have found.
func (o Observer) Take(ctx context.Context, looks map[*work.Item]*cluster.Look) {
	o.State.Creating = map[object.ID]bool{}
	// The order of the plan has a CRD before its custom resources.
	for _, it := range o.State.Items {
		if it.Open() {
			it.Barred = o.take(ctx, it, looks[it])
			o.State.Creating[it.ID] = o.State.Creating[it.ID] || it.New()
		}
	}
}

// take returns why the object may not be written, if so.
func (o Observer) take(ctx context.Context, it *work.Item, look *cluster.Look) *outcome.Blocker {
	it.Live = nil
	it.Foreign = false
	it.LeftToOthers = nil
	it.Filled = nil
	it.Spared = nil
	it.Migrate = nil
	switch {
	case look == nil:
		if b := o.unserved(it); b != nil {
			return b
		}
	case look.Err != nil:
		return o.Explain.Error(ctx, it.ID, look.Err)
	default:
		it.Live = look.Live
	}
	it.Foreign = it.Live != nil && !o.ours(it)
	o.judgeCRDsFolder(it)
	if it.LeftToOthers != nil {
		return nil
	}
	entry, recorded := o.State.Store.Get(it.Addon, it.ID)
	entry = o.noteSentOnce(it, entry)
	o.noteDrift(it, entry)
	if it.Live != nil {
		it.Filled = filledPlaceholders(it, entry)
		return o.refuseClaim(it, recorded)
	}
	it.Absence = work.FoundAbsent
	if recorded && entry.UID == "" && !entry.Dormant {
		it.Absence = work.MaybeCreated
	}
	return nil
}

// unserved handles a kind that discovery lacks. Its objects are known to be absent only if this run brings its CRD.
func (o Observer) unserved(it *work.Item) *outcome.Blocker {
	if crd := o.State.Find(it.Resource.CRD()); crd != nil && crd.New() {
		return nil
	}
	b := kindMissing(o.State, o.Explain.Cluster.Kinds, it)
	if o.Writer.NeedsServedKind() || b.In(diag.Failed) || b.Code == diag.APIGroupDown {
		return b
	}
	return nil
}

// ours reports whether an inventory proves that Garboard created or adopted an item's object.
func (o Observer) ours(it *work.Item) bool {
	// What a chart has generated outlasts the add-on's deletion, and so its entry.
	if it.Role == plan.Memory && inventory.MadeBy(it.Addon, it.Live) {
		return true
	}
	for _, holder := range append(it.Live.Managed().Addons(), it.Addon) {
		if o.madeBy(holder, it) {
			return true
		}
	}
	// Some objects are served under two groups, and a manifest may move from one to the other.
	return slices.ContainsFunc(o.State.Removals, func(rm *work.Removal) bool { return rm.Entry.UID == it.Live.UID && !rm.Entry.Foreign })
}

func (o Observer) madeBy(addon string, it *work.Item) bool {
	entry, recorded := o.State.Store.Get(addon, it.ID)
	return recorded && entry.Proves(addon, it.Live) && !entry.Foreign && !entry.Dormant
}

// noteSentOnce keeps the fields that were sent once for as long as the manifest is the same. It returns the entry, which may have learnt of more.
func (o Observer) noteSentOnce(it *work.Item, entry inventory.Entry) inventory.Entry {
	if entry.Digest != it.Digest {
		it.SetSentOnce(it.Once.Fields)
		return entry
	}
	it.SetSentOnce(entry.OncePaths())
	if entry.Once != "" || len(it.Once.Fields) == 0 {
		return entry
	}
	intact := it.Intact(entry)
	it.SetSentOnce(it.Once.Fields)
	if intact {
		entry.Once = fields.List(it.SentOnce)
		entry.Fields = it.Fingerprint()
		o.State.Store.Put(it.Addon, entry)
	}
	return entry
}

// noteDrift tells drift from a changed manifest, by the entry of the last apply.
func (o Observer) noteDrift(it *work.Item, entry inventory.Entry) {
	if entry.Fields == "" || entry.Digest != it.Digest || entry.Behind || entry.Job != "" || entry.Spent {
		return
	}
	if it.Live != nil && (it.CreateOnly || (it.Live.UID == entry.UID && it.Fingerprint() == entry.Fields)) {
		return
	}
	it.DriftedTo = it.Live
	it.Drift = work.Drifted
	if o.Tolerated[it.ID] {
		it.Drift = work.Tolerated
	}
}

// refuseClaim keeps two add-ons from taking one object from each other in turn.
func (o Observer) refuseClaim(it *work.Item, recorded bool) *outcome.Blocker {
	owners := coOwners(o.State, it)
	if len(owners) == 0 || it.CreateOnly || it.SameContent() || (recorded && it.Live.Managed().Has(it.Manager())) {
		return nil
	}
	return outcome.Fail(diag.Owned, fmt.Sprintf("belongs to add-on %s, which defines it differently", owners[0]),
		"Make the two identical to share it. To move it, remove it there and apply both add-ons in one run.")
}

// coOwners lists the add-ons outside this run that want an object.
func coOwners(state *work.State, it *work.Item) []string {
	return slices.DeleteFunc(it.Live.Managed().Addons(), func(addon string) bool {
		entry, _ := state.Store.Get(addon, it.ID)
		return state.InRun(addon) || entry.Dormant || !state.Store.Claims(addon, it.ID) || supersedes(state, it, addon)
	})
}

// supersedes reports whether an item takes its object from an add-on outside the run, by Predecessor.OwnerPrefix.
func supersedes(state *work.State, it *work.Item, addon string) bool {
	earlier := state.Policies[it.Addon].Predecessor
	return earlier != nil && !slices.Contains(state.Input.Addons, addon) && strings.HasPrefix(state.Store.Writer(addon).Owner, earlier.OwnerPrefix)
}

// judgeCRDsFolder decides whether an object of a chart's crds/ is someone else's.
// Charts bundle copies of other projects' CRDs there, often old ones, and count on Helm never to upgrade them.
func (o Observer) judgeCRDsFolder(it *work.Item) {
	if !it.Source.FromCRDsFolder || it.CreateOnly || it.Live.Terminating() {
		return
	}
	if first := o.State.Find(it.ID); first != it && first.LeftToOthers == nil {
		it.LeftToOthers = installedBy(first.Addon)
		return
	}
	if it.Live == nil {
		return
	}
	switch owner := o.installerOf(it); {
	case owner == it.Addon || (owner == "" && !it.Foreign):
	case owner != "" && o.State.Store.Claims(owner, it.ID):
		it.LeftToOthers = installedBy(owner)
	case o.State.Policies[it.Addon].Adopt:
		it.Foreign = true
	default:
		it.LeftToOthers = &outcome.Reason{Text: "someone else installed it, so the chart's crds/ leaves it alone", Aside: diag.AdoptToOwn}
	}
}

func installedBy(addon string) *outcome.Reason {
	return &outcome.Reason{Text: "it belongs to add-on " + addon + ", so the chart's crds/ leaves it alone"}
}

// installerOf names the add-on that made or adopted an item's object, unless this run moves it from there.
// Of several that share it, that is the one whose manifest is live.
func (o Observer) installerOf(it *work.Item) string {
	var first string
	for _, addon := range it.Live.Managed().Addons() {
		if !o.madeBy(addon, it) || o.State.Leaves(addon, it.ID) {
			continue
		}
		if entry, _ := o.State.Store.Get(addon, it.ID); entry.Digest == it.Live.Annotations[object.AnnotationDigest] {
			return addon
		}
		first = cmp.Or(first, addon)
	}
	return first
}

// ExcuseCeded makes each item look as the last apply left it, if OnlyCededChanged.
// The removals must have been judged, since they may include an autoscaler.
func (o Observer) ExcuseCeded(ctx context.Context, looks map[*work.Item]*cluster.Look) {
	scalers := Scalers{State: o.State, Read: o.Explain.Cluster}
	for it, look := range looks {
		if it.Barred != nil || it.Live == nil || it.LeftToOthers != nil {
			continue
		}
		entry := o.State.Entry(it)
		changed := entry.UID == it.Live.UID && entry.Fields != "" && entry.Fields != it.Fingerprint()
		if changed && scalers.OnlyCededChanged(ctx, &it.Outcome, entry, look.Resource, it.Live) {
			it.Excuse(entry.Fields)
			it.Drift = work.NoDrift
		}
	}
}

// crdUptake is how long a server may take to serve a CRD that it has accepted.
const crdUptake = 6 * time.Second

// kindMissing explains an object whose kind, or whose version of it, is not served.
func kindMissing(state *work.State, kinds *cluster.Kinds, it *work.Item) *outcome.Blocker {
	want := it.Resource
	if gv, down := kinds.Unknown(want.Group); down {
		return explain.GroupDown(gv)
	}
	name := want.Kind + " in " + want.GroupVersion().String()
	b := explain.Waits(apierror.KindMissing.Code(), "the kind "+name+", which the cluster does not serve", "")
	other, served := kinds.Find(want.GroupKind())
	if !served {
		other, served = kinds.Elsewhere(want.Kind)
	}
	if served && other.GroupVersionKind != want.GroupVersionKind {
		b.Detail = "The cluster serves " + other.Kind + " in " + other.GroupVersion().String() + "."
	}
	wasServed := other.GroupVersionKind == want.GroupVersionKind
	// A CRD's group has a dot.
	noCRD := plan.BuiltIn(want.Group) || (served && !strings.Contains(want.Group, "."))
	switch crd := state.Find(want.CRD()); {
	case crd != nil && !plan.Serves(crd.Content(), want.Version):
		b.Phase = diag.Failed
		b.Hint = fmt.Sprintf("Its CRD at %s does not serve that version. Correct apiVersion.", crd.Source.Pos)
	case crd != nil:
		b.Hint = fmt.Sprintf("See the conditions of %s.", crd.ID)
		if crd.Blocker.In(diag.Transient) || time.Since(crd.WroteAt) < crdUptake {
			b.Phase = diag.Transient
		}
	case noCRD && !wasServed:
		b.Problem = diag.Problem{Code: b.Code, Message: "this Kubernetes version does not serve " + name, Detail: b.Detail, Hint: "Correct apiVersion and kind."}
	default:
		b.Remedy = diag.Remedy{Kind: diag.RunAgain, Subject: "once its operator has made it", Or: "add its CRD to the run"}
		if wasServed {
			b.Phase = diag.Transient
		}
	}
	return b
}
