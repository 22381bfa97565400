package kustomize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/source"
)

var errRefused = errors.New("the file is refused")

func (b *builder) position(path string) diag.Position { return b.survey.position(b.actual(path)) }

// CleanedAbs precedes every read, and alone sees the name before links are followed.
func (b *builder) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if b.isStandIn(path) {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
	if err := b.survey.treeOf(path).Admit(path); errors.Is(err, source.ErrOutside) {
		b.Errors.Note(source.Unreadable(b.position(path).File, err))
		return "", "", err
	}
	folder, name, err := b.FileSystem.CleanedAbs(path)
	if err == nil {
		b.named[folder.Join(name)] = path
	} else if !isKustomization(path) {
		b.failures = append(b.failures, source.Unreadable(b.position(path).File, err))
	}
	return folder, name, err
}

func isKustomization(path string) bool {
	return source.FormatOf(filepath.Base(path)) == source.Kustomize
}

// ReadFile checks each file that could name git or HTTP, because Kustomize has no switch for those.
func (b *builder) ReadFile(path string) ([]byte, error) {
	if b.failed() || b.ctx.Err() != nil {
		return nil, errRefused
	}
	if chart, found := b.inflated[path]; found {
		return chart.text, nil
	}
	path = b.actual(path)
	named := cmp.Or(b.named[path], path)
	pos := b.position(path)
	data, err := b.survey.treeOf(named).Read(b.ctx, named)
	if err != nil {
		b.failures = append(b.failures, source.Unreadable(pos.File, err))
		return nil, err
	}
	if b.tree.Decrypt != nil {
		data = b.tree.Decrypt(pos.File, data, b.resources[path] > 0 || b.patches[path])
	}
	b.Errors.Note(manifest.CheckLimits(pos.File, data)...)
	// In a JSON patch, Kustomize would replace invalid bytes with U+FFFD.
	if b.patches[path] {
		_, problems := manifest.DecodeText(pos.File, data)
		b.Errors.Note(problems...)
	}
	if b.failed() {
		return nil, errRefused
	}
	b.read[path] = data
	b.lastRead = path
	if b.plugins[path] {
		b.checkPlugin(pos, data)
	}
	if isKustomization(named) {
		data = b.kustomization(filepath.Dir(named), pos, data)
	}
	if b.failed() {
		return nil, errRefused
	}
	return data, nil
}

// kustomization checks one, and returns the text that Kustomize gets.
func (b *builder) kustomization(folder string, pos diag.Position, data []byte) []byte {
	var k types.Kustomization
	var content map[string]any
	err := errors.Join(k.Unmarshal(data), yaml.Unmarshal(data, &content))
	if err == nil {
		k.FixKustomization()
		err = k.CheckEmpty()
	}
	if err != nil {
		problem := source.InvalidYAML(pos.File, "the kustomization", data, err)
		problem.Message = redact.WithCause(problem.Message, err, redact.Kustomize)
		b.Errors = append(b.Errors, problem)
		return nil
	}
	b.markLocal(folder, content, &k)
	b.redirect(folder, pos, content, &k)
	b.checkKustomization(folder, pos, data, &k)
	for _, entry := range k.Resources {
		if resolved, err := b.resolveIn(folder, entry); err == nil {
			b.resources[resolved]++
		}
	}
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Kustomize still reads the deprecated field.
		if resolved, err := b.resolveIn(folder, patch.Path); err == nil {
			b.patches[resolved] = true
		}
	}
	b.ownSchema = b.ownSchema || len(k.OpenAPI) > 0
	modernize(content, &k)
	if folder == b.top {
		b.metadata = k.BuildMetadata
		set(content, "buildMetadata", slices.Concat(k.BuildMetadata, b.extra.BuildMetadata))
		set(content, "transformers", slices.Concat(k.Transformers, b.extra.Transformers))
	}
	data, _ = json.Marshal(content) // It came from JSON.
	return data
}

// modernize rewrites the deprecated fields that have an exact equivalent, or
// Kustomize would write to standard error about a file that is not the user's.
// FixKustomization has already moved two of them in k.
func modernize(content map[string]any, k *types.Kustomization) {
	if drop(content, "bases") {
		set(content, "resources", k.Resources)
	}
	if drop(content, "imageTags") {
		set(content, "images", k.Images)
	}
	if drop(content, "commonLabels") {
		set(content, "labels", append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true})) //nolint:staticcheck // It is read to replace it.
	}
}

// drop removes a field in every letter case, as Kustomize reads them all.
func drop(content map[string]any, field string) (found bool) {
	before := len(content)
	maps.DeleteFunc(content, func(key string, _ any) bool { return strings.EqualFold(key, field) })
	return len(content) < before
}

// set replaces a list. It never writes null, which could make Kustomize take the kustomization for empty.
func set[T any](content map[string]any, field string, items []T) {
	drop(content, field)
	content[field] = append([]T{}, items...)
}

var (
	// remoteBase matches all that Kustomize would clone or download, where a
	// folder may stand. Where only a file may, it does not clone.
	remoteBase = regexp.MustCompile(`(?i)^(?:git::|https?:|(?:ssh|file)://|[a-z][a-z0-9-]*@|github\.com[/:])`)
	// ambiguousBase matches those of them that are also the names of files.
	ambiguousBase = regexp.MustCompile(`(?i)^(?:[a-z][a-z0-9-]*@|github\.com/)[^:]*$`)
	// scpBase matches what has the path of a repository after its host.
	scpBase = regexp.MustCompile(`/.*(?:/|\.git)`)
	// remoteFile allows for KEY=PATH, as a generator's file may be written in a plugin's configuration.
	remoteFile = regexp.MustCompile(`(?i)^(?:[^=\n]*=)?https?:`)
	// pathKey matches the fields of built-in plugins that name files.
	pathKey = regexp.MustCompile(`(?i)^(?:paths?|files|envs?|targetFilePath)$`)
)

func (b *builder) checkKustomization(folder string, pos diag.Position, data []byte, k *types.Kustomization) {
	plugins := slices.Concat(k.Generators, k.Transformers, k.Validators)
	// What the survey did not see must not reach Kustomize, which would run git.
	for _, ref := range references(k) {
		b.refuseRemote(pos, data, ref.path(), ref.remoteForm())
	}
	if b.plugins[folder] {
		// A patch could put an address into a configuration after it is checked.
		if !reflect.DeepEqual(*k, types.Kustomization{TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources}) {
			b.Fail(pos, "a kustomization of generators or transformers can only list resources", "Write their configurations out in full.")
		}
		plugins = k.Resources
	}
	for _, entry := range plugins {
		b.checkPlugin(pos, []byte(entry)) // It may be inline.
		if resolved, err := b.resolveIn(folder, entry); err == nil {
			b.plugins[resolved] = true
		}
	}
}

func (b *builder) resolveIn(folder, entry string) (string, error) {
	if !filepath.IsAbs(entry) {
		entry = filepath.Join(folder, entry)
	}
	return source.RealPath(b.actual(entry))
}

// markLocal puts ./ before the entries that only look remote, such as app@v2.yaml. It does not just
// let them pass, because Kustomize tries to clone what it fails to read as a file.
func (b *builder) markLocal(folder string, content map[string]any, k *types.Kustomization) {
	for _, ref := range references(k) {
		if b.survey.onlyLooksRemote(folder, ref) {
			ref.replace("./"+ref.path(), content)
		}
	}
}

func (b *builder) checkPlugin(pos diag.Position, data []byte) {
	// What does not parse here does not parse for Kustomize.
	configurations, _ := provider.NewDepProvider().GetResourceFactory().SliceFromBytes(data)
	for _, configuration := range configurations {
		// This is the way by which a plugin gets its configuration.
		var content map[string]any
		if text, err := configuration.AsYAML(); err != nil || yaml.Unmarshal(text, &content) != nil {
			b.Fail(pos, "the configuration of a generator or transformer cannot be read", "Check for keys that are repeated or are not strings.")
		}
		b.checkPaths(pos, data, "", content)
	}
}

// checkPaths refuses a remote file at any depth of a plugin's configuration.
func (b *builder) checkPaths(pos diag.Position, data []byte, key string, value any) {
	switch value := value.(type) {
	case string:
		if pathKey.MatchString(key) {
			b.refuseRemote(pos, data, value, remoteFile)
		}
	case []any:
		for _, item := range value {
			b.checkPaths(pos, data, key, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			b.checkPaths(pos, data, key, value[key])
		}
	}
}

// refuseRemote does not quote the address, which can hold a token.
func (b *builder) refuseRemote(pos diag.Position, data []byte, path string, remote *regexp.Regexp) {
	if remote.MatchString(path) {
		b.Fail(lineWith(pos, data, path), "the kustomization names a remote base or file in a place where it is not fetched",
			"Name it in a field of the kustomization itself, or copy it into the source.")
	}
}

// lineWith returns the position of the first line of a file that holds a text.
func lineWith(pos diag.Position, data []byte, text string) diag.Position {
	if before, _, found := bytes.Cut(data, []byte(text)); found {
		pos.Line = 1 + bytes.Count(before, []byte("\n"))
	}
	return pos
}
