package addon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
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
}

// attempt is one try at loading one add-on.
type attempt struct {
	ctx context.Context
	Source
	target
	settings Settings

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
}

func newAttempt(ctx context.Context, s Source, settings Settings, t target) *attempt {
	s.DefaultNamespace = settings.Namespace
	return &attempt{ctx: ctx, Source: s, target: t, settings: settings, values: map[string]discover.Value{}, hidden: map[string]bool{}, salts: map[string]bool{}, standIn: redact.StandIn}
}

func (a *attempt) load() load {
	files := blankFiles{}
	tell := a.Reading
	a.Reading = func(path string) {
		if tell != nil {
			tell(path)
		}
		files.note(path)
	}
	var rendered render.Rendered
	findings := diag.Findings{Errors: a.settleNames()}
	if len(findings.Errors) == 0 {
		rendered, findings = a.render(a.env(false))
	} else {
		a.Namespace = ""
	}
	a.Reading = tell
	var guards []generated.Guard
	if a.chart && len(findings.Errors) == 0 {
		rendered, guards = a.keepGenerated(rendered, &findings)
	}
	addon := a.addon(rendered)
	if len(findings.Errors) == 0 {
		addon.Mask = a.mask(rendered, &findings)
		if a.Secret != "" {
			addon.Mask = a.maskSecretSource(rendered, cmp.Or(addon.Mask, &redact.Mask{}).Key)
		}
		addon.Memory = a.storeSecret()
	}
	input, prepared := plan.Prepare(addon)
	input.Sources = map[string]plan.Source{a.Name: {Guards: guards, Files: files.list(a.Source)}}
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
	return load{input: input, warnings: findings.Warnings, asked: a.asked, usedFacts: a.usedFacts, restUntil: a.restUntil, volatile: volatile, generated: a.stored()}
}

func (a *attempt) render(env render.Env) (render.Rendered, diag.Findings) {
	ctx := a.ctx
	if limit := a.settings.RenderLimit; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	rendered, findings := render.Render(ctx, a.Spec, env)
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
	return plan.Addon{
		Name: a.Name, Namespace: cmp.Or(a.Namespace, a.settings.Namespace), EnsureNamespace: a.Namespace != "", Chart: a.chart, DependsOn: a.DependsOn,
		Objects: rendered.Objects, Skipped: rendered.Skipped, LocalSecrets: rendered.LocalSecrets, Consulted: a.consulted,
		SkipOwnWebhooks: isOff(a.WaitForWebhooks), SkipRunLevels: isOff(a.RunLevels), CreateOnly: a.CreateOnly,
	}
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
		Lookup:    a.lookUp,
		Generated: a.recall,
	}
}

func (a *attempt) lookUp(apiVersion, kind, namespace, name string) (map[string]any, error) {
	found, err := a.reader.Lookup(a.ctx, apiVersion, kind, namespace, name)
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
