package caaph

import (
	"regexp"
	"strings"
)

// quoted is a comment or a constant within an action.
const quoted = `/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`"

var (
	action = regexp.MustCompile(`(?s)\{\{(?:` + quoted + `|.)*?\}\}`)
	// token is a key of the dot, a constant, or a whole chain of fields.
	token = regexp.MustCompile(`(?s)\b(?:index|get|hasKey)\s+[.$]\s+"\w+"|` + quoted + `|(?:\$\w*|\))?(?:\.\w+)+`)
	keyed = regexp.MustCompile(`^(\w+)\s+([.$])\s+"(\w+)"$`)
)

func factOf(root string) string {
	return map[string]string{"Cluster": "object", "ControlPlane": "controlPlane", "InfraCluster": "infrastructure"}[root]
}

// convertTemplate renames the three objects that CAAPH gives a template, and changes nothing else. No field
// of theirs starts with a capital, so the names mean the same wherever the dot stands. Unknown lists other such names.
func convertTemplate(text string) (converted string, unknown []string) {
	rename := func(token string) string {
		if m := keyed.FindStringSubmatch(token); m != nil && factOf(m[3]) != "" {
			reference := strings.TrimPrefix(m[2], ".") + ".cluster." + factOf(m[3])
			if m[1] == "hasKey" {
				return "not (empty " + reference + ")"
			}
			if m[1] == "index" {
				return "index " + reference // More keys may follow. With none, index gives its argument.
			}
			return reference
		}
		receiver, chain, isChain := strings.Cut(token, ".")
		if !isChain || chain == "" || (receiver != "" && !strings.ContainsAny(receiver[:1], "$)")) {
			return token
		}
		root, _, _ := strings.Cut(chain, ".")
		if fact := factOf(root); fact != "" {
			return receiver + ".cluster." + fact + chain[len(root):]
		}
		if (receiver == "" || receiver == "$") && root[0] >= 'A' && root[0] <= 'Z' {
			unknown = append(unknown, "."+root)
		}
		return token
	}
	converted = action.ReplaceAllStringFunc(text, func(action string) string { return token.ReplaceAllStringFunc(action, rename) })
	return converted, unknown
}

// unread matches the fields of a Cluster that only v1beta1 has, and those of a control plane that a set is not shown.
var unread = regexp.MustCompile(`\.(?:topology\.(?:class|classNamespace|rolloutAfter)|(?:controlPlaneRef|infrastructureRef)\.(?:apiVersion|namespace|uid)|` +
	`status\.(?:controlPlaneReady|infrastructureReady|v1beta2)|kubeadmConfigSpec\.(?:files|users|\w*Commands))\b`)

// firstUnread returns such a field within a template's actions. Under `if`, it would silently be false.
func firstUnread(text string) string {
	return unread.FindString(strings.Join(action.FindAllString(text, -1), " "))
}
