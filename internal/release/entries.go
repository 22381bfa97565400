package release

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// compare reads an inventory that has no release. It says whether the add-on got past its
// pre-install hooks, whether it has the input's manifests, and whether all of them were applied.
func compare(entries []inventory.Entry, in *plan.Input, addon string) (installed, same, whole bool) {
	manifests := slices.DeleteFunc(in.Stated(addon), func(m *plan.Manifest) bool { return m.Tombstone || (m.Hook.Is() && !m.Hook.Applies()) })
	digests := digestsIn(manifests)
	stated := map[object.ID][]*plan.Manifest{}
	distinct := map[object.ID]bool{}
	for _, m := range manifests {
		distinct[m.Namesake()] = true
		stated[named(m.Source.ID())] = append(stated[named(m.Source.ID())], m)
	}
	same, whole = true, true
	count := 0
	for _, e := range entries {
		candidates := stated[named(e.ID)]
		if len(candidates) == 0 {
			// A namespace and the generated values are Garboard's own additions.
			added := e.Kept || e.Is(object.Namespace) || e.ID == inventory.MemoryID(e.Namespace, addon)
			installed = installed || (!added && e.UID != "")
			same = same && added
			continue
		}
		count++
		isHook := candidates[0].Hook.Is()
		installed = installed || (e.UID != "" && !isHook && candidates[0].Main()) || (e.Dormant && isHook && !candidates[0].Hook.During(object.HelmUpgrade))
		whole = whole && (e.Dormant || (e.UID != "" && !e.Behind))
		has := func(m *plan.Manifest) bool {
			return e.Digest == digests[m] || (isHook && !m.Hook.During(object.HelmUpgrade))
		}
		same = same && !e.Upgrade && (e.Digest == "" || e.CreateOnly || slices.ContainsFunc(candidates, has))
	}
	return installed || whole, same && count >= len(distinct), whole
}

// named leaves the namespace out, which a manifest may not state.
func named(id object.ID) object.ID {
	id.Namespace = ""
	return id
}

// digestsIn returns each manifest's digest in such an inventory, where that of an upgrade hook covers its whole add-on.
func digestsIn(manifests []*plan.Manifest) map[*plan.Manifest]string {
	var all []string
	for _, m := range manifests {
		all = append(all, m.Digest)
	}
	slices.Sort(all)
	digests := map[*plan.Manifest]string{}
	for _, m := range manifests {
		digests[m] = m.Digest
		if slices.ContainsFunc(object.HelmEvents(m.Content()), func(e object.HelmEvent) bool { return e.Action == object.HelmUpgrade }) {
			digests[m] = fmt.Sprintf("%.16x", sha256.Sum256([]byte(m.Digest+strings.Join(all, ""))))
		}
	}
	return digests
}
