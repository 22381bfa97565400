package addon

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render"
)

func (a *attempt) storeID() object.ID {
	return inventory.MemoryID(a.settings.InventoryNamespace, a.Name)
}

// openStore reads the Secret that keeps what a chart generated, once.
func (a *attempt) openStore() error {
	if a.store != nil {
		return nil
	}
	data, err := a.readStore()
	if err != nil {
		return err
	}
	a.store, err = generated.Open(data)
	if err == nil {
		a.store.Renew(a.spent)
		return nil
	}
	hint := "Restore it, or remove that key."
	if errors.Is(err, generated.ErrNewer) {
		hint = "Upgrade Garboard."
	}
	return &diag.Problem{Message: "cannot read " + a.storeID().String() + ": " + err.Error(), Hint: hint}
}

func (a *attempt) readStore() (map[string]string, error) {
	if a.unsaved != nil {
		return a.unsaved, nil
	}
	id := a.storeID()
	secret, err := a.lookUpOnce(a.storeLookup())
	err = a.answer(err)
	if err != nil {
		return nil, err
	}
	if kind := object.String(secret, "type"); len(secret) > 0 && kind != generated.SecretType {
		return nil, &diag.Problem{
			Message: id.String() + " should keep what the chart generated, but is of type " + kind,
			Hint:    "Upgrade Garboard if a newer release wrote it. Otherwise rename the add-on.",
		}
	}
	return decoded(object.Map(secret, "data")), nil
}

func (a *attempt) recall(call generated.Call) (string, error) {
	if err := a.openStore(); err != nil {
		return "", err
	}
	return a.store.Recall(call)
}

func (a *attempt) generatedData() map[string]string {
	if a.store == nil {
		return nil
	}
	return a.store.Data()
}

func (a *attempt) salt() string {
	if a.store == nil {
		return ""
	}
	return a.store.Salt()
}

// keepGenerated takes a chart's first rendering, and returns the one in which each generated value is where it belongs.
func (a *attempt) keepGenerated(rendered render.Rendered, findings *diag.Findings) (render.Rendered, []generated.Guard) {
	// It is read even if nothing is generated this time, or it would look dropped. An identity that may not read it has none.
	if a.openStore() != nil {
		return rendered, nil
	}
	rendered, err := a.seed(rendered, findings)
	if err == nil && len(findings.Errors) > 0 {
		return rendered, nil
	}
	var assignment *generated.Assignment
	if err == nil {
		assignment, err = a.store.Assign(generated.Rendering{Objects: rendered.Objects, Values: rendered.Generated}, a.asChart(rendered))
	}
	if err != nil {
		findings.Errors.Note(diag.From(err).Within(a.Position(), ""))
		return render.Rendered{}, nil
	}
	if !assignment.Confirms() {
		env := a.env(false)
		env.Generated = assignment.Recall
		rendered, *findings = a.render(env)
	}
	if len(findings.Errors) > 0 {
		return rendered, nil
	}
	return rendered, assignment.Keep(rendered.Generated)
}

// seed takes over what the chart generated under Helm, and returns the rendering with that.
func (a *attempt) seed(rendered render.Rendered, findings *diag.Findings) (render.Rendered, error) {
	if a.helm.Revision == 0 {
		return rendered, nil
	}
	found, err := a.store.Seed(generated.Rendering{Objects: rendered.Objects, Values: rendered.Generated}, a.asChart(rendered))
	if found {
		rendered, *findings = a.render(a.env(false))
	}
	if len(findings.Errors) > 0 && a.store.ExpireKeyless() {
		rendered, *findings = a.render(a.env(false))
	}
	return rendered, err
}

func (a *attempt) asChart(rendered render.Rendered) generated.Chart {
	namespace := a.namespace()
	// A place is in the add-on's namespace unless its manifest names another, even at cluster scope.
	placed := func(id object.ID) object.ID {
		id.Namespace = cmp.Or(id.Namespace, namespace)
		return id
	}
	live := map[object.ID]map[string]any{}
	return generated.Chart{
		Namespace: namespace,
		Render: func(recall generated.Recall) (generated.Rendering, bool) {
			env := a.env(false)
			env.Generated, env.Decoys = recall, true
			again, findings := a.render(env)
			return generated.Rendering{Objects: again.Objects, Values: again.Generated}, len(findings.Errors) == 0
		},
		Consulted: func(id object.ID) bool {
			return slices.ContainsFunc(a.consulted, func(found object.ID) bool { return placed(found) == id })
		},
		Live: func(id object.ID) (content map[string]any, err error) {
			i := slices.IndexFunc(rendered.Objects, func(o *object.Object) bool { return placed(o.ID()) == id })
			if i >= 0 && live[id] == nil {
				live[id], err = a.reader.Lookup(a.ctx, rendered.Objects[i].GetAPIVersion(), id.Kind, id.Namespace, id.Name)
			}
			return live[id], a.answer(err)
		},
		Inventory: func() ([]object.ID, error) {
			content, err := a.reader.Lookup(a.ctx, "v1", string(object.ConfigMap), a.settings.InventoryNamespace, inventory.Name(a.Name))
			ids := inventory.ObjectsIn(content)
			for i, id := range ids {
				ids[i] = placed(id)
			}
			return ids, a.answer(err)
		},
	}
}

// renderDecoys renders with other results for the random calls.
func (a *attempt) renderDecoys(env render.Env) (decoys []*object.Object, ok bool) {
	env.Generated, env.Decoys = nil, true
	if a.store != nil {
		env.Generated = a.store.Decoy
	}
	rendered, findings := a.render(env)
	a.otherNotes = append(a.otherNotes, rendered.Chart.Notes)
	if len(findings.Errors) > 0 {
		return nil, false
	}
	if a.store != nil {
		a.store.KeepDecoys(rendered.Generated)
	}
	return rendered.Objects, true
}

// storeSecret is nil if the chart has never generated anything.
func (a *attempt) storeSecret() *object.Object {
	stored := a.generatedData()
	if len(stored) == 0 {
		return nil
	}
	data := make(map[string]any, len(stored))
	for key, value := range stored {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	id := a.storeID()
	secret := &object.Object{Pos: a.Position()}
	secret.Object = map[string]any{
		"apiVersion": "v1", "kind": id.Kind, "type": generated.SecretType, "data": data,
		// Volumes outlive an add-on, and so must their passwords.
		"metadata": map[string]any{"namespace": id.Namespace, "name": id.Name, "annotations": map[string]any{object.AnnotationPrune: "false"}},
	}
	return secret
}
