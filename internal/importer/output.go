package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// Output is an import as files.
type Output struct {
	// Files holds garboard.yaml last. It is empty if no add-on came over.
	Files  []File
	Addons []v1alpha1.Addon
	Notes  []Note
}

// File is one to write.
type File struct {
	// Name is relative to the folder of garboard.yaml.
	Name string
	Data []byte
	// Private says that it holds a secret.
	Private bool
}

// writer is the state of one call of Output.
type writer struct {
	*Import
	dir string
	out Output
}

// Output makes the files for the folder dir, which is absolute, and for one destination. It uses the Import up.
func (im *Import) Output(dir, destination string) Output {
	w := &writer{Import: im, dir: dir}
	destination = im.keepTo(destination)
	im.Addons = slices.DeleteFunc(im.Addons, w.isRefused)
	im.name()
	im.link()
	list := v1alpha1.Addons{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.KindAddons}
	if im.ByContext && destination != "" {
		list.Environments = map[string]v1alpha1.Environment{"default": {Context: destination}}
	}
	for _, a := range im.Addons {
		list.Addons = append(list.Addons, w.entry(a))
	}
	if len(list.Addons) > 0 {
		w.add(config.FileName, Encode(list), nil)
	}
	w.out.Addons = list.Addons
	w.out.Notes = sortNotes(im.Notes)
	return w.out
}

// OutputFile is Output for an importer that makes its one file itself. Without add-ons there is none.
func (im *Import) OutputFile(dir, name string, data []byte, addons []v1alpha1.Addon) Output {
	w := &writer{Import: im, dir: dir, out: Output{Addons: addons}}
	if len(addons) > 0 {
		w.add(name, data, nil)
	}
	w.out.Notes = sortNotes(im.Notes)
	return w.out
}

// isRefused reports an add-on that would make the whole list invalid, such as one from a plain HTTP address.
func (w *writer) isRefused(a *Addon) bool {
	alone := a.Addon
	alone.Name = "any"
	if a.Generate != nil {
		alone.Source = v1alpha1.Source{Path: "generated"}
	}
	_, findings := config.Parse("", Encode(v1alpha1.Addons{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.KindAddons, Addons: []v1alpha1.Addon{alone}}))
	for _, problem := range findings.Errors {
		problem.Message = strings.TrimPrefix(problem.Message, "addons[0].")
		w.Report(a.Pos, "", problem.Within(a.Pos, a.Name+" is left out: "))
	}
	return len(findings.Errors) > 0
}

func (w *writer) entry(a *Addon) v1alpha1.Addon {
	entry := *a.DeepCopy()
	if entry.ReleaseName == entry.Name {
		entry.ReleaseName = ""
	}
	if entry.Source.Path != "" {
		entry.Source.Path = source.Relative(w.dir, entry.Source.Path)
	}
	if a.Generate != nil {
		folder := path.Join("sources", a.Name)
		entry.Source = v1alpha1.Source{Path: folder}
		files := a.Generate(filepath.Join(w.dir, folder))
		for _, name := range slices.Sorted(maps.Keys(files)) {
			w.addGenerated(a, path.Join(folder, name), files[name])
		}
	}
	for i, file := range entry.VarsFiles {
		entry.VarsFiles[i].Path = source.Relative(w.dir, file.Path)
	}
	if len(a.SecretVars) > 0 {
		name := "vars/" + a.Name + ".yaml"
		text, _ := kubeyaml.Marshal(a.SecretVars) // It holds texts that came from YAML.
		w.add(name, text, a.Secrets)
		entry.VarsFiles = append(entry.VarsFiles, v1alpha1.File{Path: name})
	}
	for i, patch := range entry.Patches {
		if patch.Path != "" {
			entry.Patches[i].Path = source.Relative(w.dir, patch.Path)
		}
		entry.Patches[i].Patch = a.escape(patch.Patch)
	}
	for _, layer := range a.Layers {
		entry.ValuesFiles = append(entry.ValuesFiles, w.valuesFile(a, layer))
	}
	return entry
}

// addGenerated does not search a chart's own files for secrets: its author has published them.
func (w *writer) addGenerated(a *Addon, name string, data []byte) {
	if a.IsChart && !strings.HasSuffix(name, FrozenSuffix) {
		w.out.Files = append(w.out.Files, File{Name: name, Data: data})
		return
	}
	w.add(name, data, a.Secrets)
}

// FrozenSuffix ends the name of a chart's file that holds objects as they were rendered.
const FrozenSuffix = ".frozen.yaml"

func (w *writer) valuesFile(a *Addon, layer Layer) v1alpha1.File {
	if layer.Path != "" {
		return v1alpha1.File{Path: source.Relative(w.dir, layer.Path), Optional: layer.Optional}
	}
	name := "values/" + a.Name + ".yaml"
	for n := 2; slices.ContainsFunc(w.out.Files, func(f File) bool { return f.Name == name }); n++ {
		name = fmt.Sprintf("values/%s+%d.yaml", a.Name, n)
	}
	text := []byte(a.escape(string(layer.Text)))
	if layer.Values != nil {
		text = encodeValues(a, layer.Values)
	}
	if bytes.Contains(text, []byte("ENC[AES256_GCM,")) && !bytes.Contains(text, []byte("\nsops:")) {
		w.Hand(a.Pos, "%s holds values that SOPS encrypted within another file, and cannot decrypt there. Put them into a values file, and encrypt that.", name)
	}
	w.add(name, text, a.Secrets)
	if layer.AllSecret {
		w.out.Files[len(w.out.Files)-1].Private = true
		w.Notes = append(w.Notes, Note{Secret, diag.Position{File: filepath.Join(w.dir, name)}, "this file holds decrypted secrets. Encrypt it with SOPS before you commit it."})
	}
	return v1alpha1.File{Path: name}
}

func (w *writer) add(name string, data []byte, secrets []string) {
	notes := secretsIn(filepath.Join(w.dir, name), data, secrets)
	if name == config.FileName {
		for i := range notes {
			notes[i].Message = "this value looks secret, and a list cannot be encrypted. Before you commit it, write ${vars.NAME} here, and define that in an encrypted file under varsFiles."
		}
	}
	w.Notes = append(w.Notes, notes...)
	w.out.Files = append(w.out.Files, File{Name: name, Data: data, Private: len(notes) > 0})
}

var integerReference = regexp.MustCompile(`(?m) \$\{vars\.integer:int:--?\d+\}$`)

func encodeValues(a *Addon, values map[string]any) []byte {
	values = object.Rescalar(values, func(value any) any {
		switch value := value.(type) {
		case string:
			return a.escape(value)
		case Integer:
			return fmt.Sprintf("${vars.integer:int:-%d}", value)
		}
		return value
	})
	text, err := kubeyaml.Marshal(values)
	if err != nil {
		text, _ = json.MarshalIndent(values, "", "  ") // JSON can escape what YAML's encoder refuses.
	}
	return integerReference.ReplaceAll(text, []byte("$0 # An integer, as from --set: a chart prints a plain 1000000 as 1e+06. Leave the variable undefined."))
}

// Encode keeps the order of the type's fields, which a map would lose.
func Encode[T any](document T) []byte {
	data, _ := json.Marshal(document) // It holds JSON values only.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(nextNode(decoder)) // A buffer takes every write.
	_ = encoder.Close()
	return text.Bytes()
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z./][\w./@+-]*(?::[\w./@+-]+)*$`)
	// otherScalar is what YAML 1.1 reads as a boolean, a null or a number.
	otherScalar = regexp.MustCompile(`(?i)^(?:y|n|yes|no|on|off|true|false|null|\.(?:inf|nan|\d.*))$`)
)

// nextNode reads one JSON value.
func nextNode(decoder *json.Decoder) *yaml.Node {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			node.Content = append(node.Content, nextNode(decoder))
		}
		_, _ = decoder.Token() // The closing bracket.
		if isShort(node) {
			node.Style = yaml.FlowStyle
		}
		return node
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token}
		if strings.Contains(token, "\n") && !strings.ContainsAny(token[:1], " \t\n") {
			node.Style = yaml.LiteralStyle
		} else if !plainText.MatchString(token) || otherScalar.MatchString(token) {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}

// isShort reports whether a list or a mapping reads well on one line.
func isShort(node *yaml.Node) bool {
	width := 0
	for _, below := range node.Content {
		if below.Kind != yaml.ScalarNode || below.Style == yaml.LiteralStyle || strings.Contains(below.Value, "://") {
			return false
		}
		width += len(below.Value) + 2
	}
	return width <= 80
}

// Describe says in a few words what an add-on's source is.
func Describe(a v1alpha1.Addon) string {
	text := a.Source.Path
	if text == "" {
		text = fetch.RequestOf(a.Source).String()
	}
	if a.Enabled == v1alpha1.Off {
		text += " (disabled)"
	}
	return text
}
