package manual_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cli"
	"garboard.dev/garboard/internal/config"
)

// example is a YAML block, with what its page leaves out filled in.
type example struct {
	page, kind, text string
}

// yamlExamples tells a part of a file by its keys.
func yamlExamples(t *testing.T) (all []example) {
	t.Helper()
	for _, p := range allPages(t) {
		for _, b := range p.blocks {
			if b.language != "yaml" {
				continue
			}
			var shown map[string]any
			if err := yaml.UnmarshalStrict([]byte(b.text), &shown); err != nil {
				t.Errorf("%s: %v in\n%s", p.name, err, b.text)
				continue
			}
			e := example{page: p.name, text: b.text}
			if e.kind, _ = shown["kind"].(string); e.kind == "" {
				e.kind, e.text = complete(t, shown)
			}
			all = append(all, e)
		}
	}
	return all
}

func complete(t *testing.T, shown map[string]any) (kind, text string) {
	t.Helper()
	type tree = map[string]any
	whole := tree{"apiVersion": v1alpha1.APIVersion, "kind": v1alpha1.KindAddons}
	spec, _ := shown["spec"].(tree)
	metadata, _ := shown["metadata"].(tree)
	switch {
	case shown["resources"] != nil:
		whole = shown
		whole["kind"] = "Kustomization"
	case metadata != nil:
		metadata["name"], whole = "example", shown
		whole["apiVersion"], whole["kind"] = "apps/v1", "Deployment"
		if spec == nil {
			whole["spec"] = tree{"template": tree{"spec": tree{"containers": []tree{{"name": "agent"}}}}}
		}
	case spec != nil:
		spec["clusterSelector"] = tree{"matchLabels": tree{"env": "prod"}}
		spec["addons"] = []tree{{"name": "example", "source": tree{"configMap": tree{"name": "example"}}}}
		whole["kind"], whole["metadata"], whole["spec"] = "AddonSet", tree{"name": "example"}, spec
	case shown["addons"] != nil:
		maps.Copy(whole, shown)
	default:
		one := tree{"name": "example", "source": tree{"path": "example"}}
		maps.Copy(one, shown)
		whole["addons"] = []tree{one}
	}
	data, err := yaml.Marshal(whole)
	if err != nil {
		t.Fatal(err)
	}
	return whole["kind"].(string), string(data)
}

func TestListsAndManifestsInPagesLoad(t *testing.T) {
	var lists, manifests int
	for _, e := range yamlExamples(t) {
		switch e.kind {
		case v1alpha1.KindAddonSet, v1alpha1.KindClusterAddonSet: // See addonSetsAreAccepted.
		case v1alpha1.KindAddons:
			lists++
			file, findings := config.Parse(config.FileName, []byte(e.text))
			if file != nil {
				for _, source := range addon.Listed(file.Entries()) {
					_, problems := source.Policy()
					findings.Errors = append(findings.Errors, problems...)
				}
			}
			if len(findings.Errors)+len(findings.Warnings) > 0 {
				t.Errorf("%s: %v in\n%s", e.page, findings, e.text)
			}
		default:
			manifests++
			e.render(t)
		}
	}
	if lists == 0 || manifests == 0 {
		t.Errorf("found %d lists and %d manifests", lists, manifests)
	}
}

// render is for a manifest, or a kustomization whose folder lies beside a checkout and the files of its page.
func (e example) render(t *testing.T) {
	t.Helper()
	sh, name := &shell{dir: t.TempDir()}, "example.yaml"
	if e.kind == "Kustomization" {
		name = "kustomization.yaml"
		sh.checkOut(t)
		for _, b := range readPage(t, e.page).blocks {
			if b.file != "" {
				sh.save(t, b.file, b.text)
			}
		}
	}
	sh.save(t, "example/"+name, e.text)
	dir := filepath.Join(sh.dir, "example")
	var complaints, rendered strings.Builder
	args := strings.Fields("render --offline -n default --name example --var cluster=east --var replicas=2 --var team=blue --var greeting=hello --fact dnsIP=10.96.0.10 --api-endpoint api.example.com:6443")
	if status := cli.Main(t.Context(), append(args, dir), cli.Streams{Out: &rendered, Err: &complaints}); status != 0 || complaints.Len() > 0 {
		t.Errorf("%s: exit status %d, %s in\n%s", e.page, status, &complaints, e.text)
	}
}

// addonSetsAreAccepted asks both the CRD's schema and the controller's own validation.
func addonSetsAreAccepted(t *testing.T, sh *shell) {
	sets := 0
	for _, e := range yamlExamples(t) {
		if e.kind != v1alpha1.KindAddonSet && e.kind != v1alpha1.KindClusterAddonSet {
			continue
		}
		sets++
		sh.save(t, "set.yaml", e.text)
		// No page has a set in that namespace, whose name could be taken.
		sh.must(t, "kubectl create -n kube-public --dry-run=server --validate=strict -f set.yaml")
		var set v1alpha1.ClusterAddonSet // It has the fields of both.
		if err := yaml.UnmarshalStrict([]byte(e.text), &set); err != nil {
			t.Fatalf("%s: %v", e.page, err)
		}
		if _, problems := config.OfSet(set.Spec.AddonSetSpec, e.page, nil); len(problems) > 0 {
			t.Error(problems)
		}
	}
	if sets == 0 {
		t.Error("found no AddonSet")
	}
}
