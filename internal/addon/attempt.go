package addon

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/render/helm"
)

// target is whom an attempt asks about the cluster.
type target struct {
	reader *discover.Reader
	// live says that the reader has a cluster, and early that it has none yet, but will.
	live, early bool
	// client and kinds are set if it is live.
	client *cluster.Client
	kinds  *cluster.Kinds
	// past is the add-on's.
	past release.Past
}

// attempt is one try at loading one add-on.
type attempt struct {
	ctx context.Context
	Source
	target
	settings Settings
	// asGiven is the Source before its names were filled in.
	asGiven Source
	savings

	// rendering is what a chart is told of its release, and helm what Helm knows of it. They are set when it first asks.
	rendering plan.Rendering
	helm      helm.Installed
	// spent lists the generated values that were the last release's alone.
	spent []string
	// imagined stands in for objects that the run is about to create, and missed lists those that a chart did not find.
	imagined    map[object.ID]map[string]any
	missed      []object.ID
	credentials []plan.Credential
	// otherNotes holds a chart's notes from each rendering with other secrets.
	otherNotes []string

	// pending is the first question that could not be answered yet.
	pending *diag.Problem
	// asked says that the result depends on the cluster, and chart that it is a chart's.
	asked, chart bool
	// values holds the variables that were read from live objects.
	values map[string]discover.Value
	// hidden holds the secret texts that the rendering has used.
	hidden map[string]bool
	// salts has an entry for each file that it has decrypted.
	salts map[string]bool
	// standIn gives the text that takes the place of a secret.
	standIn func(string) string
	// unsaved, if set, stands in for the Secret with what a chart has generated.
	unsaved map[string]string
	// store is what a chart has generated, now and before. It is nil until it is read.
	store *generated.Store
	// consulted lists the objects that a chart found by name, and secretUIDs joins the UIDs of the Secrets among all that it found.
	consulted  []object.ID
	secretUIDs string
	// usedFacts says that a fact was answered. With otherFacts, each answer is changed.
	usedFacts, otherFacts bool
	// restUntil is set if rendering has taken too long.
	restUntil time.Time
	// runs are those of a chart's templates that it has taken.
	runs []*helm.Run
}

func newAttempt(ctx context.Context, s Source, settings Settings, t target) *attempt {
	s.DefaultNamespace = settings.Namespace
	s.makeCaches()
	return &attempt{savings: newSavings(), ctx: ctx, Source: s, asGiven: s, target: t, settings: settings, values: map[string]discover.Value{}, hidden: map[string]bool{}, salts: map[string]bool{}, standIn: redact.StandIn}
}

// product is a rendering in which each generated value is where it belongs.
type product struct {
	render.Rendered
	findings diag.Findings
	guards   []generated.Guard
	files    []plan.File
}

func (a *attempt) produce() (p product) {
	files := blankFiles{}
	tell := a.Reading
	a.Reading = func(path string) {
		if tell != nil {
			tell(path)
		}
		files.note(path)
	}
	p.findings.Errors = a.settleNames()
	if len(p.findings.Errors) == 0 {
		p.Rendered, p.findings = a.render(a.env(false))
	} else {
		a.Namespace = ""
	}
	if len(p.findings.Errors) > 0 && a.store != nil && a.store.ExpireKeyless() {
		p.Rendered, p.findings = a.render(a.env(false))
	}
	a.Reading = tell
	if a.chart && len(p.findings.Errors) == 0 {
		p.Rendered, p.guards = a.keepGenerated(p.Rendered, &p.findings)
	}
	p.files = files.list(a.Source)
	return p
}

// finish masks a product, and prepares it.
func (a *attempt) finish(p product) load {
	addon := a.addon(p.Rendered)
	if len(p.findings.Errors) > 0 {
		return a.prepare(addon, p.findings, p.guards, p.files)
	}
	key := a.restartKey(p.Objects, len(a.hidden) > 0 || a.secretUIDs != "" || a.Secret != "", &p.findings)
	addon.Mask = a.mask(p.Rendered, &p.findings)
	if a.Secret != "" {
		addon.Mask = a.maskSecretSource(p.Rendered, cmp.Or(addon.Mask, &redact.Mask{}).Key)
	}
	if addon.Mask != nil {
		addon.Mask.NoteDerived(p.Objects)
	}
	addon.Memory = a.storeSecret()
	addon.Provenance = a.provenance(p.Rendered)
	addon.Once = a.sentOnce(p.Rendered)
	if a.helm.Revision == a.rendering.Revision && a.helm.Revision > 0 {
		addon.Adopted, addon.Helm.Same = a.helm.Matches(p.Chart, p.Objects)
	}
	if a.RestartOnChange {
		markRestarts(addon, key)
	}
	return a.prepare(addon, p.findings, p.guards, p.files)
}

func (a *attempt) prepare(addon plan.Addon, findings diag.Findings, guards []generated.Guard, files []plan.File) load {
	input, prepared := plan.Prepare(addon)
	source := input.Sources[a.Name]
	source.Guards, source.Files = guards, files
	a.pool.Share(input)
	input.Sources[a.Name] = source
	if len(findings.Errors)+len(prepared.Errors) > 0 {
		// It will not be ordered with the others, and all errors should come together.
		_, ordering := input.Order(plan.Offline)
		prepared.Errors = append(prepared.Errors, ordering.Errors...)
	}
	if a.Secret != "" {
		redact.Withhold(findings, true)
		redact.Withhold(prepared, false)
	}
	findings.Add(prepared)
	// What only waits for the cluster is no fault of the source.
	findings.Errors = slices.DeleteFunc(findings.Errors, func(p diag.Problem) bool { return p.Phase != diag.Failed })
	a.hideSecrets(findings.Errors)
	a.hideSecrets(findings.Warnings)
	switch {
	case a.live && a.ctx.Err() != nil:
		input = plan.Unloaded(a.Name, plan.NotReached())
	case len(findings.Errors) > 0:
		input = plan.Unloaded(a.Name, findings.Errors...)
	case a.pending != nil:
		input = plan.Unloaded(a.Name, *a.pending)
		findings.Warnings = nil
	}
	volatile := a.live && (len(a.values) > 0 || (a.chart && len(a.DependsOn) > 0))
	return load{input: input, warnings: findings.Warnings, asked: a.asked, usedFacts: a.usedFacts, restUntil: a.restUntil, volatile: volatile, generated: a.generatedData(), runs: a.runs}
}

func (a *attempt) render(env render.Env) (render.Rendered, diag.Findings) {
	ctx := a.ctx
	if limit := a.settings.RenderLimit; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = parallel.WithFairTimeout(ctx, limit, parallel.Busy)
		defer cancel()
	}
	rendered, findings := render.Render(ctx, a.Spec, env)
	a.runs = append(a.runs, rendered.Chart.Runs...)
	if len(a.hidden) > 0 || len(a.salts) > 0 || a.Secret != "" {
		a.memo.KeepPrivate()
	}
	if ctx.Err() != nil && a.ctx.Err() == nil {
		a.restUntil = time.Now().Add(slowRetry)
		findings.Errors = diag.Problems{{Pos: a.Position(), Message: "rendering took more than " + a.settings.RenderLimit.String(), Hint: "Check what its templates loop over."}}
	}
	for i, problem := range findings.Errors {
		// A file that is missing has no line, but the add-on that names it has.
		if problem.Code == diag.NoSuchFile && a.At != nil {
			findings.Errors[i] = problem.Within(a.At(), problem.Pos.File+": ")
		}
	}
	for _, o := range rendered.Objects {
		findings.Add(facts.InjectEndpoint(o, a.fact))
		findings.Add(facts.InjectProxy(o, a.proxy))
	}
	return rendered, findings
}

func (a *attempt) addon(rendered render.Rendered) plan.Addon {
	settings := plan.Settings{
		Namespace: cmp.Or(a.Namespace, a.settings.Namespace), EnsureNamespace: a.Namespace != "", Chart: a.chart, DependsOn: a.DependsOn, Consulted: a.consulted,
		SkipOwnWebhooks: isOff(a.WaitForWebhooks), SkipRunLevels: isOff(a.RunLevels), CreateOnly: a.CreateOnly,
		Prune: a.Prune, OnConflict: a.OnConflict, HealthChecks: a.HealthChecks, PostHooksWait: a.PostHooksWait, RestartOnChange: a.RestartOnChange,
	}
	return plan.Addon{Name: a.Name, Settings: settings, Objects: rendered.Objects, Skipped: rendered.Skipped, LocalSecrets: rendered.LocalSecrets}
}

func (a *attempt) env(standIns bool) render.Env {
	return render.Env{
		Values:     a.scope(standIns).Values(),
		Decrypt:    a.decrypter(a.secret(standIns)),
		LiveValues: a.liveValues(standIns),
		Cluster: func() (helm.Capabilities, error) {
			a.chart = true
			version, apiVersions, err := a.reader.Capabilities(a.ctx)
			return helm.Capabilities{Version: a.screenedVersion(version), APIVersions: apiVersions}, a.answer(err)
		},
		Revision:  a.revision,
		Lookup:    a.lookUp,
		Generated: a.recall,
		Memo:      a.memo, TemplatesLater: a.settings.TemplatesLater,
	}
}

func (a *attempt) lookUp(apiVersion, kind, namespace, name string) (map[string]any, error) {
	found, err := a.lookUpOnce(object.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
	if id := (object.ID{Kind: kind, Namespace: namespace, Name: name}); err == nil && apiVersion == "v1" && name != "" {
		if len(found) == 0 && a.imagined[id] != nil {
			found = runtime.DeepCopyJSON(a.imagined[id])
		}
		a.noteLookup(id, found)
	}
	for _, content := range append(object.Maps(found, "items"), found) {
		o := object.Object{}
		o.Object = content
		if o.GetName() == name && name != "" {
			a.consulted = append(a.consulted, o.ID())
		}
		if uid := string(o.GetUID()); o.ID().Is(object.Secret) && !strings.Contains(a.secretUIDs, uid) {
			a.secretUIDs += uid
		}
	}
	return found, a.answer(err)
}

func (a *attempt) noteLookup(id object.ID, found map[string]any) {
	if len(found) == 0 {
		a.missed = append(a.missed, id)
	}
	if !id.Is(object.Secret) {
		return
	}
	values := decoded(object.Map(found, "data"))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		a.noteCredential(v1alpha1.VarFrom{Kind: id.Kind, Object: id.Ref(), Field: object.Fields("data", key).String()}, values[key])
	}
}

func (a *attempt) fact(name string) (string, error) {
	value, err := a.screenedFact(name)
	a.usedFacts = a.usedFacts || err == nil
	if a.otherFacts && err == nil {
		value = otherValue(value)
	}
	if fault, ok := errors.AsType[*diag.Problem](err); a.early && (err == nil || (ok && fault.Code != diag.Unknown)) {
		a.asked = true
		return value, err // A flag gives it, or no cluster would.
	}
	return value, a.answer(err)
}

func (a *attempt) proxy() (facts.Proxy, error) {
	proxy, err := a.reader.Proxy(a.ctx)
	return proxy, a.answer(err)
}

// answer takes the error of a question to the cluster. It returns a *diag.Problem or nil, and notes one that will pass.
func (a *attempt) answer(err error) error {
	a.asked = true
	if a.early {
		return a.await(needsServer())
	}
	if err == nil {
		return nil
	}
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		return a.await(*problem)
	}
	fault := apierror.Classify(err)
	if fault.Class == apierror.Forbidden {
		return &diag.Problem{Message: fault.Message, Remedy: diag.Remedy{Kind: diag.StateFactOrVariable, Or: "allow this identity to read it"}}
	}
	problem := diag.Needs(diag.Waiting, fault.Class.Code(), "an answer from the cluster: "+fault.Message)
	problem.Remedy.Kind = diag.RunAgainForLonger
	if slices.Contains([]apierror.Class{apierror.Unreachable, apierror.Busy, apierror.Credentials}, fault.Class) {
		problem.Phase = diag.Transient
	}
	return a.await(problem)
}

func needsServer() diag.Problem { return diag.Needs(diag.Transient, diag.APIServer, "the API server") }

func (a *attempt) await(problem diag.Problem) error {
	if a.pending == nil && problem.Phase != diag.Failed {
		a.pending = &problem
	}
	return &problem
}
