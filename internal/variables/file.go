package variables

import (
	"encoding/base64"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
)

// file is a file of variables. SOPS leaves the names readable, so only the use of an encrypted value needs the key.
type file struct {
	path string
	data []byte
	contents
	// plain is nil until the file is decrypted.
	plain *contents
}

type contents struct {
	values map[string]any
	// isObject says that the file is a ConfigMap or a Secret.
	isObject, isSecret bool
}

func (c contents) find(name string) any {
	return descend(name, func(key string) any { return c.values[key] })
}

// Check reads the files whose names can be told, so that a mistake shows even if no variable of theirs is used.
func (s *Scope) Check() (problems diag.Problems) {
	picked, _ := s.pick()
	for _, levels := range [][]Level{s.Lists, s.Environments[picked], {s.Own}} {
		for _, level := range levels {
			for _, entry := range level.Files {
				_, err := s.open(&level, entry)
				if problem, ok := errors.AsType[*diag.Problem](err); ok && problem.Code != diag.TooEarly {
					problems.Note(problem.Within(diag.Position{}, ""))
				}
			}
		}
	}
	return problems
}

func (s *Scope) open(level *Level, entry v1alpha1.File) (*file, error) {
	path, err := s.seenFrom(view{own: level == &s.Own, environment: true}).Expand(entry.Path)
	if err == nil && s.Confined {
		err = facts.CheckPath(entry.Path, path)
	}
	if err != nil {
		return nil, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(level.Dir, path)
	}
	if known := s.files[path]; known != nil {
		return known, nil
	}
	f := &file{path: path}
	f.data, err = s.Read(path)
	if err != nil && entry.Optional && diag.From(err).Code == diag.NoSuchFile {
		return f, nil
	}
	if err == nil {
		f.contents, err = parse(path, f.data)
	}
	if err != nil {
		return nil, located(err)
	}
	if s.files == nil {
		s.files = map[string]*file{}
	}
	s.files[path] = f
	return f, nil
}

// located copies a problem's place into its message, since the reference that led there gives it another.
func located(err error) error {
	problem := diag.From(err)
	problem.Message = "the variables in " + problem.Pos.String() + ": " + problem.Message
	if problem.Code == diag.NoSuchFile {
		problem.Code = "" // That code says that the position is the file.
	}
	return &problem
}

func (s *Scope) inFile(name string, level *Level, entry v1alpha1.File) (any, error) {
	f, err := s.open(level, entry)
	if err != nil {
		return nil, err
	}
	value := f.find(name)
	like := leaf{definition: definition{level: level, file: f.path, name: name}, literal: f.isObject, secret: f.isSecret}
	if !isEncrypted(value) {
		return s.plant(value, like), nil
	}
	if s.Decrypt == nil {
		return nil, notHere(name)
	}
	if f.plain == nil {
		data, err := s.Decrypt(f.path, f.data)
		if err != nil {
			return nil, located(err)
		}
		plain, err := parse(f.path, data)
		if err != nil {
			return nil, located(err)
		}
		f.plain = &plain
	}
	return markEncrypted(s.plant(f.plain.find(name), like), value), nil
}

func isEncrypted(value any) (found bool) {
	object.EachString(map[string]any{"": value}, func(_ object.Trail, text string) any {
		found = found || strings.HasPrefix(text, "ENC[AES256_GCM,")
		return nil
	})
	return found
}

// markEncrypted makes the leaves secret that are encrypted in the file as it is written.
func markEncrypted(tree, written any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for key, inner := range tree {
			tree[key] = markEncrypted(inner, entry(written, key))
		}
	case leaf:
		tree.secret = tree.secret || isEncrypted(written)
		return tree
	}
	return tree
}

func parse(path string, data []byte) (contents, error) {
	if base := strings.ToLower(filepath.Base(path)); strings.HasSuffix(base, ".env") || strings.HasPrefix(base, ".env.") {
		values, err := parseEnv(path, data)
		return contents{values: values}, err
	}
	settings, problems := manifest.ParseSettings(path, data)
	if len(problems) > 0 {
		return contents{}, &problems[0]
	}
	if settings == nil {
		return contents{}, nil
	}
	fields, isMapping := settings.Root.Fields()
	if !isMapping {
		return contents{}, fault(path, settings.Root.Line(), "the file is not a mapping", "Write `name: value` lines. A file of NAME=VALUE lines needs a name that ends in .env.")
	}
	values := map[string]any{}
	for _, field := range fields {
		values[field.Key] = Of(field.Value)
	}
	if found := settings.Findings().Errors; len(found) > 0 {
		return contents{}, &found[0]
	}
	if object.Has(values, "sops", "mac") {
		delete(values, "sops")
	}
	if object.Has(values, "apiVersion") && object.Has(values, "kind") && object.Has(values, "metadata") {
		return parseObject(path, object.String(values, "kind"), fields)
	}
	return contents{values: values}, nil
}

// Of returns a variable as it is written: a scalar as text, and a list or a map with its numbers and booleans.
func Of(n manifest.Node) any {
	if text, isScalar := n.Text(); isScalar {
		return text
	}
	return n.Verbatim()
}

func parseObject(path, kind string, fields []manifest.Field) (contents, error) {
	c := contents{values: map[string]any{}, isObject: true, isSecret: kind == string(object.Secret)}
	if !c.isSecret && kind != string(object.ConfigMap) && !isEncrypted(kind) {
		return c, fault(path, 1, "the object is neither a ConfigMap nor a Secret", "Name one of those, or a file of `name: value` lines.")
	}
	parts := map[string][]manifest.Field{}
	for _, field := range fields {
		parts[field.Key], _ = field.Value.Fields()
	}
	for _, field := range parts["data"] {
		text, _ := field.Value.Text()
		c.values[field.Key] = text
		if !c.isSecret || isEncrypted(text) {
			continue
		}
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil || !utf8.Valid(decoded) {
			return c, fault(path, field.Line, "a value under data is not text in base64", "Encode it, or move it to stringData.")
		}
		c.values[field.Key] = string(decoded)
	}
	for _, field := range parts["stringData"] {
		c.values[field.Key], _ = field.Value.Text()
	}
	return c, nil
}

var envLine = regexp.MustCompile(`^(?:export\s+)?([\w.-]+)\s*=\s*(.*)$`)

// parseEnv takes off one pair of quotes, and knows no escapes.
func parseEnv(path string, data []byte) (map[string]any, error) {
	text, problems := manifest.DecodeText(path, data)
	if len(problems) > 0 {
		return nil, &problems[0]
	}
	values := map[string]any{}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		match := envLine.FindStringSubmatch(line)
		if match == nil {
			return nil, fault(path, i+1, "the line is not NAME=VALUE", "Correct it, or start it with #.")
		}
		name, value := match[1], match[2]
		quoted := len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && value[0] == value[len(value)-1]
		switch {
		case values[name] != nil:
			return nil, fault(path, i+1, "the name is repeated", "Remove one of the two lines.")
		case quoted:
			value = value[1 : len(value)-1]
		case strings.Contains(value, " #") || strings.Contains(value, "\t#"):
			return nil, fault(path, i+1, "a # follows the value, and tools differ on whether it starts a comment", "Move the comment to a line of its own, or put the value in quotes.")
		}
		values[name] = value
	}
	if values["sops_mac"] != nil {
		maps.DeleteFunc(values, func(name string, _ any) bool { return strings.HasPrefix(name, "sops_") })
	}
	return values, nil
}

func fault(path string, line int, message, hint string) error {
	return &diag.Problem{Pos: diag.Position{File: path, Line: line}, Message: message, Hint: hint}
}
