package addon

import (
	"cmp"
	"slices"
	"strconv"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/helm"
)

// findHelmRelease reads what Helm knows of a chart that Garboard has yet to take over. An identity that may not goes without.
func (a *attempt) findHelmRelease() {
	newest := a.past.Newest
	takingOver := newest.Unfinished() && newest.Action == inventory.Adopt
	if !a.live || len(a.past.Entries) > 0 || (newest.Number > 0 && !takingOver) {
		return
	}
	query := cluster.Query{Resource: a.kinds.Of(object.Secret), Namespace: a.namespace(), Labels: "owner=helm,name=" + cmp.Or(a.ReleaseName, a.Name)}
	err := a.readHelmRelease(query)
	// Flux keeps a release where its HelmRelease is.
	if err == nil && a.helm.Revision == 0 && (a.Adopt || a.settings.Adopt) {
		query.Namespace = ""
		err = a.readHelmRelease(query)
	}
	// An add-on's name may be one that no release can have.
	if !apierror.Is(err, apierror.Forbidden) && !apierror.Is(err, apierror.Invalid) {
		_ = a.answer(err) // It leaves the add-on pending.
	}
}

func (a *attempt) readHelmRelease(query cluster.Query) error {
	found, err := a.client.List(a.ctx, query)
	revisionOf := func(live *cluster.Live) int {
		revision, _ := strconv.Atoi(live.Labels["version"]) // Helm sets it.
		return revision
	}
	slices.SortFunc(found, func(x, y *cluster.Live) int { return revisionOf(y) - revisionOf(x) })
	seen := map[string]bool{}
	for _, live := range found {
		if seen[live.Namespace] {
			continue
		}
		seen[live.Namespace] = true
		whole, err := a.client.Reread(a.ctx, query.Resource, live)
		if err != nil || whole == nil {
			return err
		}
		installed, err := helm.ReadInstalled(whole.Content)
		if err == nil && installed.Namespace == a.namespace() && installed.Info.Status != "uninstalled" {
			a.helm = installed
			break
		}
	}
	return err
}
