package importer

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"garboard.dev/garboard/internal/diag"
)

var (
	secretKey = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|pwd|secret|token|credentials?|(api|access|private|secret|license|encryption|signing|master|tls\.)[-_.]?key|auth|dsn|webhook_?url|dockerconfigjson)$`)
	// namingKey is for the name of a Secret or of its key, and not for a value.
	namingKey = regexp.MustCompile(`(?i)existing|(pull|tls|ca|cert|from|env|use|create|automount\w*)[-_]?(secret|token)$|bypass$`)
	// secretText is a private key, an address with a password, or a setting within a text.
	secretText  = regexp.MustCompile(`(?i)PRIVATE KEY-----|AGE-SECRET-KEY-|\w://[^\s/:@]*:[^\s/@$]+@|[\w.-]*(password|secret|token|api_?key)"?[ \t]*[:=][ \t]*["']?[^\s"'${<]{4}`)
	placeholder = regexp.MustCompile(`^\s*(\$|\{\{|<|ENC\[|ref\+|/)`)
)

// shortestSecret keeps a known secret such as "1" from matching everywhere.
const shortestSecret = 6

// secretsIn returns a note for each value of a written file that looks secret, or is one of those known.
func secretsIn(file string, text []byte, known []string) (notes []Note) {
	var walk func(node *yaml.Node, key string)
	walk = func(node *yaml.Node, key string) {
		if node.Kind == yaml.ScalarNode && looksSecret(key, node, known) {
			notes = append(notes, Note{Secret, diag.Position{File: file, Line: node.Line}, "this value looks secret. Before you commit it, encrypt the file with SOPS, or read the value with varsFrom."})
		}
		for i, below := range node.Content {
			switch {
			case node.Kind != yaml.MappingNode:
				walk(below, key)
			case i%2 == 1:
				walk(below, nameOf(node, i-1, key))
			}
		}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if decoder.Decode(&root) != nil {
			return notes
		}
		walk(&root, "")
	}
}

// nameOf returns the key at an index of a mapping, or what a variable, or an entry of a Secret's data, stands under.
func nameOf(mapping *yaml.Node, i int, above string) string {
	key := mapping.Content[i].Value
	if above == "stringData" {
		return "secret"
	}
	if key != "value" {
		return key
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == "name" {
			return pair[1].Value
		}
	}
	return above
}

// LooksSecret reports whether a variable would get a note if it were written in the clear.
func LooksSecret(name, value string) bool { return looksSecret(name, &yaml.Node{Value: value}, nil) }

func looksSecret(key string, node *yaml.Node, known []string) bool {
	text := node.Value
	isKnown := func(secret string) bool { return len(text) >= shortestSecret && secret == text }
	switch {
	case text == "" || node.Tag == "!!bool" || node.Tag == "!!null":
		return false
	case slices.ContainsFunc(known, isKnown) || secretText.MatchString(text):
		return true
	}
	// A hash of bcrypt starts like a variable.
	return secretKey.MatchString(key) && !namingKey.MatchString(key) && (!placeholder.MatchString(text) || strings.HasPrefix(text, "$2"))
}
