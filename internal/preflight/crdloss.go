package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/crd"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// mostNamed is how many objects a refusal names for each field or version.
const mostNamed = 5

// crdCheck finds out what a change to one CRD would take from its objects.
type crdCheck struct {
	Checker
	it *work.Item

	// problem refuses the change. unanswered says that the server has not answered yet.
	problem    *diag.Problem
	unanswered *outcome.Blocker
}

// checkCRDs finds the changes to CRDs that would lose what objects use.
// An add-on that cannot be checked yet is barred for this pass, and the reason is returned.
func (c Checker) checkCRDs(ctx context.Context, faults Faults) (unanswered *outcome.Blocker) {
	var checks []*crdCheck
	for _, it := range c.state.Items {
		check := &crdCheck{Checker: c, it: it}
		if check.changesSchema() {
			checks = append(checks, check)
		}
	}
	cluster.Each(checks, func(check *crdCheck) { check.run(ctx) })
	for _, check := range checks {
		if check.problem != nil {
			faults.add(check.it.Addon, *check.problem)
		}
		if check.unanswered == nil {
			continue
		}
		unanswered = check.unanswered
		for _, it := range c.state.ItemsOf(check.it.Addon) {
			if it.Open() && it.Barred == nil {
				it.Barred = unanswered
			}
		}
	}
	return unanswered
}

// changesSchema reports, with no request, whether this pass may replace the versions of a live CRD.
func (c *crdCheck) changesSchema() bool {
	it := c.it
	if !it.ID.Is(object.CRD) || !it.Open() || it.Live == nil || it.Live.Terminating() || it.Barred != nil || !apply.DecideItem(c.state, it).Writes() {
		return false
	}
	versions := object.Fields("spec", "versions")
	entry := c.state.Entry(it)
	if (it.Intact(entry) && !entry.Yielded) || !versions.In(object.Without(it.Content(), it.Ignore)) {
		return false
	}
	rival := func(manager string) bool {
		_, ours := object.AddonOf(manager)
		return !ours && !c.speaksFor(it, manager)
	}
	yields := c.state.Policies[it.Addon].OnConflict == v1alpha1.ConflictYield
	return !yields || !slices.ContainsFunc(it.Live.Managed().Holders(versions), rival)
}

// speaksFor reports whether an item's manifest decides about a manager's fields: they are its own, or it adopts them.
func (c *crdCheck) speaksFor(it *work.Item, manager string) bool {
	return manager == it.Manager() || (c.state.Adopts(it) && fields.IsInstaller(manager))
}

func (c *crdCheck) run(ctx context.Context) {
	live, err := c.read.Get(ctx, c.it.ID, cluster.Full)
	if err != nil {
		c.it.Barred = c.explain.Other(ctx, err)
		if c.it.Barred.Phase == diag.Transient {
			c.unanswered = c.it.Barred
		}
		return
	}
	if live == nil {
		c.unanswered = explain.Changed()
		return
	}
	drops := crd.Drops(live.Content, c.it.Content())
	if len(drops) == 0 || !crd.Established(live.Content) {
		return
	}
	if c.state.RollsBack(c.it.Addon) {
		c.spare(ctx, live.Content, drops)
		return
	}
	c.it.Migrate = c.migratable(live.Content, drops)
	drops = slices.DeleteFunc(drops, c.allowed)
	if len(drops) == 0 {
		return
	}
	if crd.ListableAs(live.Content, "").Version == "" {
		c.cannotList(drops, outcome.Fail("", "no version is served", ""))
		return
	}
	losses, err := c.losses(ctx, live.Content, drops)
	if err != nil {
		c.cannotList(drops, c.explain.Other(ctx, err))
	} else if len(losses) > 0 {
		c.refuse(losses)
	}
}

// spare keeps a rollback from cutting what objects may need. The rest of it goes on, since it is often the cure for an outage.
func (c *crdCheck) spare(ctx context.Context, definition map[string]any, drops []crd.Drop) {
	needed := slices.ContainsFunc(drops, func(drop crd.Drop) bool { return drop.IsVersion() && drop.Stored }) || crd.ListableAs(definition, "").Version == ""
	if !needed {
		losses, err := c.losses(ctx, definition, drops)
		needed = err != nil || len(losses) > 0
	}
	if needed {
		c.it.Spared = new(outcome.Because("the earlier CRD lacks what objects may use, so this one stays"))
	}
}

// migratable lists the dropped versions that objects can be moved out of.
func (c *crdCheck) migratable(definition map[string]any, drops []crd.Drop) (versions []string) {
	target := crd.StorageVersion(c.it.Content())
	// A webhook that runs now cannot convert to a version that it has never heard of.
	unknown := object.String(definition, "spec", "conversion", "strategy") == "Webhook" && crd.Version(definition, target) == nil
	if unknown || c.state.StaysForeign(c.it) || !plan.Serves(c.it.Content(), target) {
		return nil
	}
	for _, drop := range drops {
		if drop.IsVersion() && (drop.Stored || !c.allowed(drop)) {
			versions = append(versions, drop.Version)
		}
	}
	return versions
}

func (c *crdCheck) allowed(drop crd.Drop) bool {
	return slices.Contains(c.it.AllowLoss, drop.Name) ||
		slices.Contains(c.state.Policies[c.it.Addon].AllowLoss, c.it.ID.Name+":"+drop.Name)
}

type loss struct {
	crd.Drop
	users []string
}

func (c *crdCheck) losses(ctx context.Context, definition map[string]any, drops []crd.Drop) ([]loss, error) {
	var losses []loss
	lists := map[object.Resource][]*cluster.Live{}
	for _, drop := range drops {
		resource := crd.ListableAs(definition, drop.Version)
		if _, listed := lists[resource]; !listed {
			objects, err := c.read.Client.List(ctx, cluster.Query{Resource: resource, View: cluster.Full})
			if err != nil {
				return nil, err
			}
			lists[resource] = objects
		}
		for _, live := range lists[resource] {
			if id := resource.ID(live.Namespace, live.Name); c.uses(id, live, drop) {
				losses = addUser(losses, drop, id.String())
			}
		}
	}
	return losses, nil
}

// addUser merges the drops of one name, since several versions may lose the same field.
func addUser(losses []loss, drop crd.Drop, user string) []loss {
	i := slices.IndexFunc(losses, func(l loss) bool { return l.Name == drop.Name })
	if i < 0 {
		return append(losses, loss{drop, []string{user}})
	}
	if !slices.Contains(losses[i].users, user) {
		losses[i].users = append(losses[i].users, user)
	}
	return losses
}

// uses reports whether an object would lose something. What this very run takes out of it does not count.
func (c *crdCheck) uses(id object.ID, live *cluster.Live, drop crd.Drop) bool {
	concerned := drop.Stored || len(live.Managed().WritersIn(id.Group+"/"+drop.Version)) > 0
	if c.state.Doomed(id) || !concerned {
		return false
	}
	it := c.state.Find(id)
	if drop.IsVersion() && slices.Contains(c.it.Migrate, drop.Version) {
		// The object moves, but a manifest in that version could never be applied again.
		outside := func(manager string) bool {
			addon, ours := object.AddonOf(manager)
			return ours && !c.state.InRun(addon) && c.state.Store.Claims(addon, id)
		}
		return (it != nil && it.Resource.Version == drop.Version) || slices.ContainsFunc(live.Managed().WritersIn(id.Group+"/"+drop.Version), outside)
	}
	if it == nil || it.CreateOnly {
		return drop.IsVersion() || len(drop.FieldsIn(live.Content)) > 0
	}
	another := func(manager string) bool { return !c.speaksFor(it, manager) }
	if drop.IsVersion() {
		return drop.Stored || it.Resource.Version == drop.Version ||
			slices.ContainsFunc(live.Managed().WritersIn(id.Group+"/"+drop.Version), another)
	}
	return slices.ContainsFunc(drop.FieldsIn(live.Content), func(path object.Path) bool {
		holders := live.Managed().Holders(path)
		return len(path.Values(it.Content())) > 0 || len(holders) == 0 || slices.ContainsFunc(holders, another)
	})
}

func (c *crdCheck) refuse(losses []loss) {
	var parts, names []string
	var stored string
	for _, l := range losses {
		what := l.Name
		if l.IsVersion() {
			what = "version " + l.Name
		}
		if l.IsVersion() && l.Stored && !slices.Contains(c.it.Migrate, l.Version) {
			stored = l.Name
		}
		parts = append(parts, fmt.Sprintf("%s (in %s)", what, phrase.Some(l.users, mostNamed)))
		names = append(names, l.Name)
	}
	problem := diag.Problem{Hint: "Keep that in the CRD, or take it out of the objects first.", Remedy: c.consent(names)}
	if !slices.ContainsFunc(losses, func(l loss) bool { return !l.IsVersion() }) {
		problem.Hint = "Keep that version in the CRD, or first have those objects' owners apply them in another version."
	}
	if stored != "" {
		// The server would refuse this change whatever the user allows.
		problem = diag.Problem{Hint: "Garboard moves objects out of " + stored + " only for a CRD of its own, and with a conversion webhook only to a version that the installed CRD has. Upgrade in steps."}
	}
	c.fail("this change drops what objects use: "+strings.Join(parts, "; "), problem)
}

func (c *crdCheck) cannotList(drops []crd.Drop, b *outcome.Blocker) {
	var names []string
	for _, drop := range drops {
		names = append(names, drop.Name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	// The server takes a moment to serve what a CRD has just begun to state.
	if b.Phase == diag.Transient || b.Code == apierror.KindMissing.Code() {
		b.Phase = diag.Transient
		b.Detail = strings.TrimSpace(fmt.Sprintf("A change to %s drops %s, so its objects must be listed first. %s", c.it.ID, phrase.Some(names, mostNamed), b.Detail))
		b.Remedy = c.consent(names)
		c.unanswered = b
		return
	}
	c.fail(fmt.Sprintf("this change drops %s, and its objects cannot be listed to see whether they use that: %s", phrase.Some(names, mostNamed), b.Message),
		diag.Problem{Hint: "Make it possible to list them in all namespaces.", Remedy: c.consent(names)})
}

func (c *crdCheck) fail(message string, advice diag.Problem) {
	advice.Message = message
	c.problem = new(advice.Within(c.it.Source.Pos, c.it.ID.String()+": ").Redacted(c.explain.Hider.Text))
}

// consent allows these losses and no others.
func (c *crdCheck) consent(names []string) diag.Remedy {
	return diag.Remedy{Kind: diag.AllowLoss, Subject: c.it.ID.Name, Items: strings.Join(names, "\n")}
}
