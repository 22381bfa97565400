package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/test/fixture"
)

// prepare takes one object as it is written, without the checks of the parser.
func prepare(t *testing.T, text string) (*plan.Input, diag.Findings) {
	t.Helper()
	o := &object.Object{}
	o.Object = fixture.Content(t, text)
	return plan.Prepare(plan.Addon{Name: "app", Objects: []*object.Object{o}})
}

func pod(container string) string {
	return doc(object.Pod, "a", "spec: {containers: [{name: main, "+container+"}]}")
}

func TestWhatIsSent(t *testing.T) {
	const certificate = "caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t"
	hooks := func(client string) string {
		return doc(object.MutatingWebhooks, "a", "webhooks: [{clientConfig: {"+client+"}}]")
	}
	for _, c := range []struct{ name, manifest, sent, warning string }{
		{"stringData moves into data, and wins", doc(object.Secret, "a", "data: {a: b2xk, b: b2xk}, stringData: {a: new}"), doc(object.Secret, "a", "data: {a: bmV3, b: b2xk}"), ""},
		{"aggregated rules", doc(object.ClusterRole, "a", "aggregationRule: {}, rules: [{verbs: [get]}]"), doc(object.ClusterRole, "a", "aggregationRule: {}"), "not sending rules"},
		{"other rules", doc(object.ClusterRole, "a", "rules: []"), doc(object.ClusterRole, "a", "rules: []"), ""},
		{"a blank caBundle", hooks("caBundle: Cg=="), hooks(""), ""},
		{"a placeholder caBundle", doc(object.APIService, "a", "spec: {caBundle: VE9ETw==}"), doc(object.APIService, "a", "spec: {}"), "holds no certificate"},
		{"a CRD's blank caBundle", widgetCRD("conversion: {webhook: {clientConfig: {caBundle: ''}}}"), widgetCRD("conversion: {webhook: {clientConfig: {}}}"), ""},
		{"a real caBundle", hooks(certificate), hooks(certificate), ""},
		{"a variable that is set twice", pod("env: [{name: A, value: x}, {name: B}, {name: A, value: z}]"), pod("env: [{name: B}, {name: A, value: z}]"), "keeping the last"},
		{"one port with two protocols", pod("ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]"), pod("ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]"), ""},
		{"a label without a value", doc(object.ConfigMap, "a, labels: {b: null}"), doc(object.ConfigMap, "a, labels: {b: ''}"), "becomes an empty string"},
		{"an exported object", doc(object.Pod, "a, uid: x, resourceVersion: '1', ownerReferences: [{uid: z}], annotations: {garboard.dev/digest: old}", "status: {phase: Running}"),
			doc(object.Pod, "a"), "metadata.uid, metadata.resourceVersion, status, metadata.ownerReferences"},
		{"an exported Job", doc(object.Job, "a, uid: x, labels: {controller-uid: x}", "spec: {selector: {}, parallelism: 2}"), doc(object.Job, "a", "spec: {parallelism: 2}"), "spec.selector"},
		{"an exported volume", doc(object.Volume, "a, uid: x", "spec: {claimRef: {name: b, uid: z}}"), doc(object.Volume, "a", "spec: {claimRef: {name: b}}"), "spec.claimRef.uid"},
		{"an owner that the author states", doc(object.Pod, "a, ownerReferences: [{uid: z}]"), doc(object.Pod, "a, ownerReferences: [{uid: z}]"), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			input, findings := prepare(t, c.manifest)
			if len(findings.Errors) > 0 {
				t.Fatal(findings.Errors)
			}
			marks := fixture.Paths(t, `metadata.labels["garboard.dev/managed"], metadata.annotations["garboard.dev/digest"]`)
			content := input.Manifests[0].Content()
			if !marks[0].In(content) || !marks[1].In(content) {
				t.Errorf("it lacks the label or the digest: %v", content)
			}
			if diff := cmp.Diff(fixture.Content(t, c.sent), object.Without(content, marks)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if got := findings.Warnings.Error(); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
				t.Errorf("got warning %q, want %q", got, c.warning)
			}
		})
	}
}

func TestWhatIsRefused(t *testing.T) {
	with := func(key, value string) string { return doc(object.ConfigMap, annotated("a", key, value)) }
	for _, c := range []struct{ manifest, want string }{
		{doc(object.ConfigMap, "a/b"), "the name is not valid"},
		{doc(object.ConfigMap, "a, namespace: Team"), "the namespace is not a valid name"},
		{doc(object.ConfigMap, "a, labels: [b]"), "metadata.labels is not a mapping"},
		{doc(object.ConfigMap, "a, labels: {b c: d}"), `label "b c" has an invalid key`},
		{doc(object.ConfigMap, "a, labels: {b: c d}"), `label "b" has an invalid value`},
		{doc(object.ConfigMap, "a, annotations: {b: 1}"), `annotation "b" is not a string`},
		{doc(object.ConfigMap, "a, labels: {garboard.dev/inventory: 'true'}"), "one of Garboard's own"},
		{doc(object.Secret, "a", "data: {b: hunter2!}"), "data.b is not base64"},
		{doc(object.Secret, "a", "stringData: {b: 1}"), "stringData.b is not a string"},
		{doc(object.Secret, "a", "stringData: {'b:hunter2': null}"), "a key of stringData has no value"},
		{doc(object.Secret, "a", "data: [hunter2]"), "data is not a mapping"},
		{service("a", "clusterIP: 10.96.0"), `cluster IP "10.96.0" is not an address`},
		{service("a", "ports: [{port: 80}, {port: 80, protocol: TCP}]"), "port 80/TCP is listed twice"},
		{pod("env: [{name: A, value: x}, {name: A, value: $(A)z}]"), "$(A) reads the first value"},
		{pod("env: [{name: A}, {name: B, value: 1}]"), "spec.containers.0.env.1.value must be a string"},
		{pod("stdin: 'true'"), "stdin must be true or false"},
		{pod("args: run"), "args must be a list"},
		{pod("resources: small"), "resources must be a mapping"},
		{doc(object.Deployment, "a", "spec: {replicas: '2'}"), "spec.replicas must be a whole number"},
		{with("garboard.dev/prnue", "false"), "unknown annotation garboard.dev/prnue"},
		{with(object.AnnotationPrune, "no"), `garboard.dev/prune cannot be "no"`},
		{with(object.AnnotationRecreate, "True"), `garboard.dev/recreate cannot be "True"`},
		{with(object.AnnotationPolicy, "keep"), `garboard.dev/policy cannot be "keep"`},
		{with(object.AnnotationIgnoreFields, "/spec/replicas"), "written with dots"},
		{with(object.AnnotationIgnoreFields, "metadata.labels"), "metadata.labels cannot be ignored"},
		{with(object.AnnotationAllowLoss, "spec.size"), "is for CRDs only"},
		{with(object.AnnotationDependsOn, "db"), `cannot read "db"`},
	} {
		input, findings := prepare(t, c.manifest)
		got := findings.Errors.Error()
		if !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") || len(input.Manifests) > 0 {
			t.Errorf("%sgot %d manifests and %q, want none and %q", c.manifest, len(input.Manifests), got, c.want)
		}
	}
}

func TestPolicyAnnotations(t *testing.T) {
	with := func(kind object.Kind, key, value string) string { return doc(kind, annotated("a", key, value)) }
	for _, c := range []struct {
		manifest string
		want     plan.Policy
	}{
		{with(object.ConfigMap, "example.com/policy", "create-only"), plan.Policy{}},
		{with(object.ConfigMap, object.AnnotationPolicy, "create-only"), plan.Policy{CreateOnly: true}},
		{with(object.ConfigMap, "release.openshift.io/create-only", "true"), plan.Policy{CreateOnly: true}},
		{with(object.ConfigMap, object.AnnotationRecreate, "true"), plan.Policy{Recreate: true}},
		{with(object.ConfigMap, object.AnnotationRecreate, "false"), plan.Policy{}},
		{with(object.Pod, "garboard.dev/inject-api-endpoint", "true"), plan.Policy{InjectsEndpoint: true}},
		{with(object.Secret, object.AnnotationIgnoreFields, `stringData["a.conf"], type`), plan.Policy{Ignore: fixture.Paths(t, `data["a.conf"], type`)}},
		{with(object.CRD, object.AnnotationAllowLoss, "spec.requireAuth, v1beta1"), plan.Policy{AllowLoss: []string{"spec.requireAuth", "v1beta1"}}},
		{with(object.Claim, "helm.sh/hook", "pre-install"), plan.Policy{CreateOnly: true}},
	} {
		if diff := cmp.Diff(c.want, fixture.Step(t, c.manifest).Policy); diff != "" {
			t.Errorf("%s(-want +got):\n%s", c.manifest, diff)
		}
	}
}

func TestWhatChangesADigest(t *testing.T) {
	one, two := doc(object.ConfigMap, "b", "data: {k: one}"), doc(object.ConfigMap, "b", "data: {k: two}")
	for _, c := range []struct {
		name, before, after string
		changes             bool
	}{
		{"a value", one, two, true},
		{"the namespace", doc(object.ConfigMap, "a"), doc(object.ConfigMap, "a, namespace: other"), false},
		{"a Secret's value, which must not be guessable", doc(object.Secret, "a", "stringData: {k: one}"), doc(object.Secret, "a", "stringData: {k: two}"), false},
		{"a Secret's key", doc(object.Secret, "a", "stringData: {k: one}"), doc(object.Secret, "a", "stringData: {l: one}"), true},
	} {
		if got := fixture.Step(t, c.before).Digest != fixture.Step(t, c.after).Digest; got != c.changes {
			t.Errorf("%s: the digest changes: %t", c.name, got)
		}
	}
}

func TestScope(t *testing.T) {
	clusterWide := func(kind schema.GroupKind) (object.Resource, bool) {
		return object.Resource{Plural: "widgets"}, kind.Kind == "Widget"
	}
	for _, c := range []struct {
		name, manifests string
		served          plan.Served
		namespace       string
		known           bool
	}{
		{"the add-on's namespace", doc(object.ConfigMap, "a"), plan.Offline, "team", true},
		{"its own namespace", doc(object.ConfigMap, "a, namespace: own"), plan.Offline, "own", true},
		{"a built-in kind at cluster scope", doc(object.StorageClass, "a, namespace: own"), plan.Offline, "", true},
		{"a kind that nothing defines stays as written", doc(widget, "a, namespace: own"), plan.Offline, "own", false},
		{"a kind of this run", doc(widget, "a") + widgetCRD(), plan.Offline, "team", true},
		{"the cluster knows best", doc(widget, "a") + widgetCRD(), clusterWide, "", true},
	} {
		p, _ := fixture.Input(t, fixture.Addon(t, "app", c.manifests)).Order(c.served)
		s := p.Steps[len(p.Steps)-1]
		if s.ID.Namespace != c.namespace || s.Known != c.known || object.String(s.Body(), "metadata", "namespace") != c.namespace {
			t.Errorf("%s: got %s, known: %t, to be sent as %v", c.name, s, s.Known, s.Body())
		}
	}
}

func TestAValueFromASecretIsNotShown(t *testing.T) {
	render := func(value string) string {
		return doc(object.ConfigMap, "a", "data: {mode: strict, password: "+value+"}") + doc(object.ConfigMap, "b")
	}
	addon := fixture.Addon(t, "app", render("correct-horse"))
	addon.Mask = redact.MaskDifferences(addon.Objects, fixture.Objects(t, "", render("stand-in")), []string{"correct-horse"})
	p := fixture.Plan(t, addon)
	shown, err := json.Marshal(p.Steps[0].Shown())
	if err != nil || strings.Contains(string(shown), "correct-horse") || !strings.Contains(string(shown), "strict") {
		t.Errorf("shown as %s, error %v", shown, err)
	}
	if p.Redactor(p.Steps[0].ID).Public == nil || p.Redactor(p.Steps[1].ID).Public != nil {
		t.Error("only the first object holds a secret")
	}
}

func TestASecretInACRDIsNotShown(t *testing.T) {
	crd := func(field, value string) string {
		return doc(object.CRD, "things.x.io", "spec: {group: x.io, versions: [{name: v1, schema: {openAPIV3Schema: {properties: {"+field+": {default: "+value+"}}}}}]}")
	}
	for _, c := range []struct {
		name, real, standIn, decoy string
		masked                     bool
	}{
		{"none", crd("a", "b"), crd("a", "b"), crd("a", "b"), false},
		{"a variable", crd("a", "CANARY"), crd("a", "other"), crd("a", "CANARY"), true},
		{"a generated value", crd("a", "CANARY"), crd("a", "CANARY"), crd("a", "other"), true},
		{"a key", crd("CANARY", "b"), crd("CANARY", "b"), crd("other", "b"), true},
		{"no decoy", crd("a", "CANARY"), crd("a", "CANARY"), "", true},
	} {
		addon := fixture.Addon(t, "app", c.real)
		addon.Mask = redact.MaskDifferences(addon.Objects, fixture.Objects(t, "", c.standIn), nil)
		addon.Mask.Narrow(addon.Objects, fixture.Objects(t, "", c.decoy), nil)
		step := fixture.Plan(t, addon).Steps[0]
		shown, err := json.Marshal(step.Shown())
		if err != nil || strings.Contains(string(shown), "CANARY") || (step.Public != nil) != c.masked {
			t.Errorf("%s: shown as %s, error %v", c.name, shown, err)
		}
	}
}

func TestAnUnloadedAddonIsNotAnEmptyOne(t *testing.T) {
	input := fixture.Input(t, fixture.Addon(t, "good", doc(object.ConfigMap, "a")), fixture.Addon(t, "bad", doc(object.ConfigMap, "b")), plan.Addon{Name: "empty"})
	rest := plan.Join(input, plan.Unloaded("late", plan.NotReached())).Without(map[string]diag.Problems{"bad": {{Message: "refused"}}})
	var got []string
	for _, addon := range rest.Addons {
		got = append(got, fmt.Sprintf("%s: loaded %t, %d errors", addon, rest.Loaded(addon), len(rest.Errors(addon))))
	}
	want := []string{"good: loaded true, 0 errors", "bad: loaded false, 1 errors", "empty: loaded true, 0 errors", "late: loaded false, 0 errors"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if len(rest.Manifests) != 1 || len(input.Manifests) != 2 || rest.Empty("good") || !rest.Empty("empty") {
		t.Errorf("%d manifests are left of %d", len(rest.Manifests), len(input.Manifests))
	}
}

func TestInputsDifferInASecretsValue(t *testing.T) {
	input := func(value string) *plan.Input {
		return fixture.Input(t, fixture.Addon(t, "app", doc(object.Secret, "a", "stringData: {k: "+value+"}")))
	}
	if !input("one").Same(input("one")) || input("one").Same(input("two")) {
		t.Error("Same must look at the values, which the digest leaves out")
	}
}
