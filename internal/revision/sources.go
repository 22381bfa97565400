package revision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/management"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/parallel"
)

// Sources is all that a set's sources may use: objects of its source namespace, and allowed hosts.
type Sources struct {
	Reader client.Reader
	// AllowedHosts is as in fetch.Tenant.
	AllowedHosts []string
}

// Validate checks what the CRD cannot. The arguments after set are those of config.OfSet.
func Validate(set *addonset.Set, name string, line func(path ...string) int) (*config.File, diag.Problems) {
	return config.OfSet(*set.Spec, name, line)
}

// Reference is a ConfigMap or a Secret in a set's namespace.
type Reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func References(set *addonset.Set) (all []Reference) {
	if keys := set.Spec.Decryption; keys != nil {
		all = append(all, Reference{Kind: "Secret", Name: keys.SecretRef.Name})
	}
	for _, a := range set.Spec.Addons {
		for _, from := range a.Sources() {
			for i, ref := range []*v1alpha1.Reference{from.ConfigMap, from.Secret, from.SecretRef} {
				if ref != nil {
					all = append(all, Reference{Kind: []string{"ConfigMap", "Secret", "Secret"}[i], Name: ref.Name})
				}
			}
		}
	}
	return all
}

// Taken is a set's sources as they are now.
type Taken struct {
	all Snapshot
	// broken holds the add-ons that do not load, and Problems says why.
	broken   map[string]bool
	Problems diag.Problems
}

// Take pins a set's sources. Those that are as in known, which may be nil, are not checked again.
func (s Sources) Take(ctx context.Context, set *addonset.Set, file *config.File, known *Snapshot) Taken {
	sources := addon.Listed(file.Entries())
	t := Taken{broken: map[string]bool{}, all: Snapshot{
		Version: formatVersion, Variables: Variables{file.Vars, file.VarsFrom, file.Environments, file.Environment}, ReserveIPs: file.ReserveIPs, Addons: make([]Pinned, len(sources)),
	}}
	problems := make([]diag.Problems, len(sources))
	outside := config.Outside(set.Spec.Addons)
	var wg parallel.Group
	// The files are read in order, so that it is always the same add-on that finds no room.
	room := maxSources
	for i, source := range sources {
		p := &t.all.Addons[i]
		p.Addon = source.Addon
		if source.Enabled == v1alpha1.Off {
			continue
		}
		p.Outside = slices.DeleteFunc(slices.Clone(source.DependsOn), func(name string) bool { return !slices.Contains(outside, name) })
		forms := p.forms()
		problems[i] = s.readAll(ctx, set, source, forms, &room)
		if len(problems[i]) > 0 {
			continue
		}
		wg.Go(func() {
			for j, form := range source.Forms() {
				problems[i].Note(s.pin(ctx, set, form, &forms[j])...)
			}
			*p = p.withForms(forms)
			if before, _ := known.find(source.Name); len(problems[i]) > 0 || same(before, t.all.whole(*p)) {
				return
			}
			for j, form := range source.Forms() {
				problems[i].Note(s.try(ctx, set, form, forms[j])...)
			}
		})
	}
	wg.Wait()
	for i, source := range sources {
		t.broken[source.Name] = len(problems[i]) > 0
		t.Problems = append(t.Problems, problems[i]...)
	}
	return t
}

// Unloaded names the add-ons that do not load.
func (t Taken) Unloaded() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.broken)), func(name string) bool { return !t.broken[name] })
}

// Over returns the snapshot to follow base, which may be nil. An add-on that does not load stays
// as it is in base, variables included, or out, and so do its dependants. If nothing loads, it returns base.
// A change that base has rejected stays out too.
func (t Taken) Over(base *Snapshot) *Snapshot {
	failing := maps.Clone(t.broken)
	for range t.all.Addons {
		for _, p := range t.all.Addons {
			failing[p.Name] = failing[p.Name] || slices.ContainsFunc(p.DependsOn, func(name string) bool { return failing[name] })
		}
	}
	next := t.all
	next.Partial = len(t.Problems) > 0
	next.Addons = slices.DeleteFunc(slices.Clone(next.Addons), func(p Pinned) bool { return failing[p.Name] })
	if len(next.Addons) == 0 {
		return base
	} else if base == nil {
		return &next
	}
	for _, p := range base.Addons {
		if failing[p.Name] {
			next.Addons = append(next.Addons, base.whole(p))
		}
	}
	over := next.withholding(base, failing)
	over.dropDanglingDependencies()
	return over
}

// readAll gives an add-on's forms the files of their ConfigMaps and Secrets, and takes their size from room.
func (s Sources) readAll(ctx context.Context, set *addonset.Set, source addon.Source, forms []Pinned, room *int) (problems diag.Problems) {
	for i, form := range source.Forms() {
		var err error
		if *room >= 0 {
			err = s.read(ctx, set, &forms[i])
			*room -= sizeOf(forms[i].Files)
		}
		if *room < 0 {
			return unusable(form, fmt.Errorf("the set's ConfigMaps and Secrets expand to more than %d MiB", maxSources>>20))
		}
		if err != nil {
			problems.Note(unusable(form, err)...)
		}
	}
	return problems
}

func (s Sources) read(ctx context.Context, set *addonset.Set, p *Pinned) (err error) {
	var name string
	keys := map[string][]byte{}
	switch from := p.Source; {
	case from.ConfigMap != nil:
		var configMap corev1.ConfigMap
		if err := s.get(ctx, set, "ConfigMap", from.ConfigMap.Name, &configMap); err != nil {
			return err
		}
		name = "ConfigMap " + from.ConfigMap.Name
		maps.Copy(keys, configMap.BinaryData)
		for key, text := range configMap.Data {
			keys[key] = []byte(text)
		}
	case from.Secret != nil:
		secret, err := s.secret(ctx, set, from.Secret.Name)
		if err != nil {
			return err
		}
		name = "Secret " + from.Secret.Name
		keys, p.SecretUID = secret.Data, string(secret.UID)
	default:
		return nil
	}
	p.Files, err = expand(keys)
	if err == nil {
		err = p.checkChartIsAlone()
	}
	if err != nil {
		return fmt.Errorf("in %s, %w", name, err)
	}
	return nil
}

// pin fixes a remote source by its digest, and likewise those that a source names itself.
func (s Sources) pin(ctx context.Context, set *addonset.Set, source addon.Source, p *Pinned) (problems diag.Problems) {
	switch from := source.Source; {
	case from.ConfigMap == nil && from.Secret == nil:
		source.Path = ""
		problems = s.fetch(ctx, set, &source, nil)
		p.Nested = source.Nested.Pins()
		p.Source = source.Source
		p.Source.SecretRef = from.SecretRef
	case p.mayNameOthers():
		p.Nested, problems = s.pinNested(ctx, set, source, *p)
	}
	return problems
}

// checkChartIsAlone refuses the keys that a packaged chart would leave unread, if they hold objects.
func (p Pinned) checkChartIsAlone() error {
	chart, ok := p.chart()
	if !ok {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		isName := func(file string) bool { return path.Clean(file) == name }
		isPatch := slices.ContainsFunc(p.Patches, func(patch v1alpha1.Patch) bool { return isName(patch.Path) })
		isInput := slices.ContainsFunc(slices.Concat(p.ValuesFiles, p.VarsFiles), func(file v1alpha1.File) bool { return isName(file.Path) })
		if name == chart || isPatch || isInput {
			continue
		}
		objects, _ := manifest.Parse(name, p.Files[name])
		if len(objects) > 0 || strings.HasSuffix(name, chartSuffix) {
			return fmt.Errorf("the key %s would be ignored beside the chart %s, so it needs a source of its own", name, chart)
		}
	}
	return nil
}

// try finds the faults that show without a cluster, so that no rollout begins with them.
func (s Sources) try(ctx context.Context, set *addonset.Set, source addon.Source, p Pinned) diag.Problems {
	dir, err := os.MkdirTemp("", "garboard-revision-")
	if err != nil {
		return unusable(source, err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	source.Addon = p.Addon
	if problems := s.bring(ctx, set, &source, p, dir); len(problems) > 0 {
		return problems
	}
	_, problems := source.Policy()
	return append(problems, source.Prerender(ctx, Settings(set.Spec.InventoryNamespace))...)
}

func unusable(source addon.Source, err error) diag.Problems {
	return diag.Problems{{
		Pos: source.Position("source"), Message: fmt.Sprintf("add-on %s: %v", source.Name, err), Hint: "Correct the source, or the object that it names.",
	}}
}

func (s Sources) get(ctx context.Context, set *addonset.Set, kind, name string, into client.Object) error {
	err := s.Reader.Get(ctx, client.ObjectKey{Namespace: set.SourceNamespace(), Name: name}, into)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s %s/%s does not exist", kind, set.SourceNamespace(), name)
	}
	return err
}

// secret refuses what the controller can read only because it is the controller.
func (s Sources) secret(ctx context.Context, set *addonset.Set, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := s.get(ctx, set, "Secret", name, secret); err != nil {
		return nil, err
	}
	if err := management.CheckSecret(ctx, s.Reader, secret); err != nil {
		return nil, err
	}
	return secret, nil
}

func (s Sources) fetch(ctx context.Context, set *addonset.Set, source *addon.Source, nested []fetch.Pin) diag.Problems {
	tenant := &fetch.Tenant{AllowedHosts: s.AllowedHosts, Owner: source.Source.DeepCopy()}
	if ref := source.Source.SecretRef; ref != nil {
		secret, err := s.secret(ctx, set, ref.Name)
		if err != nil {
			return unusable(*source, err)
		}
		text := func(key string) string { return string(secret.Data[key]) }
		tenant.Credentials = fetch.Credentials{
			Username: text("username"), Password: text("password"), Token: text("token"), SSHKey: text("identity"),
			KnownHosts: text("known_hosts"), CABundle: text("ca.crt"), DockerConfig: cmp.Or(text(corev1.DockerConfigJsonKey), text("config.json")),
		}
	}
	return source.Fetch(ctx, fetch.Holding{Pins: nested, From: &fetch.Fetcher{Tenant: tenant}})
}

// bring makes a source local, and confines it to its own files.
func (s Sources) bring(ctx context.Context, set *addonset.Set, source *addon.Source, p Pinned, dir string) diag.Problems {
	if from := p.Source; from.ConfigMap == nil && from.Secret == nil {
		source.Path = ""
	} else {
		root, err := writeFiles(dir, p.Files)
		if err != nil {
			return unusable(*source, err)
		}
		source.Path, source.Root = root, root
		source.AnyName = true
		source.Secret = p.SecretUID
		if from.ConfigMap != nil {
			source.Label = "configmap/" + from.ConfigMap.Name
		} else {
			source.Label = "secret/" + from.Secret.Name
		}
		if name, ok := p.chart(); ok {
			source.Path = filepath.Join(root, name)
		}
	}
	if problems := s.fetch(ctx, set, source, p.Nested); len(problems) > 0 {
		return problems
	}
	source.Keys = s.keys(set)
	source.BaseDir, source.BaseRoot = source.Path, source.Root
	if info, err := os.Stat(source.Path); err != nil || !info.IsDir() {
		source.BaseDir = filepath.Dir(source.Path)
	}
	return nil
}

const chartSuffix = ".tgz"

// chart returns the key that holds a packaged chart. A stored revision may have several, of which the last counts.
func (p Pinned) chart() (string, bool) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p.Files))) {
		if strings.HasSuffix(name, chartSuffix) {
			return name, true
		}
	}
	return "", false
}

// writeFiles never shows a folder that lacks a file, whose objects would be pruned. One that is there is left alone.
func writeFiles(dir string, files map[string][]byte) (root string, err error) {
	root, draft := filepath.Join(dir, "files"), filepath.Join(dir, "draft")
	if _, err := os.Stat(root); err == nil {
		return root, nil
	}
	err = os.MkdirAll(draft, 0o700)
	for name, data := range files {
		if len(validation.IsConfigMapKey(name)) > 0 {
			return "", errors.New("a key is no valid file name")
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(draft, name), data, 0o600))
	}
	if err != nil {
		return "", err
	}
	return root, os.Rename(draft, root)
}
