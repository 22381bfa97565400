package caaph

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
)

// shortened makes a proxy's name fit for a set and for a release. Only clusterctl knows how long one with a variable will be.
func shortened(name string) string {
	const longest = 53
	if len(name) <= longest || variable.MatchString(name) {
		return name
	}
	return fmt.Sprintf("%s-%.3x", strings.TrimRight(name[:longest-7], ".-"), sha256.Sum256([]byte(name)))
}

// isValid checks a set as the controller would, with a stand-in for each of clusterctl's variables.
func (c *converter) isValid(proxy *object.Object, set *v1alpha1.AddonSet) bool {
	text, _ := json.Marshal(set) // It holds JSON values only.
	var filled v1alpha1.AddonSet
	_ = json.Unmarshal(variable.ReplaceAll(text, []byte("1")), &filled) // A variable lies within a string.
	if len(filled.Spec.Addons) == 0 {
		filled = *set.DeepCopy()
	}
	if repo := set.Spec.Addons[0].Source.Helm.Repo; strings.HasPrefix(repo, "${") {
		filled.Spec.Addons[0].Source.Helm.Repo = "https://example.com"
	}
	_, problems := config.OfSet(filled.Spec, "", nil)
	if _, err := metav1.LabelSelectorAsSelector(&filled.Spec.ClusterSelector); err != nil {
		problems = append(problems, diag.Problem{Message: "clusterSelector is not valid: " + err.Error()})
	}
	if len(validation.IsDNS1123Subdomain(filled.Name)) > 0 {
		problems = append(problems, diag.Problem{Message: "its name is not valid"})
	}
	for _, problem := range problems {
		problem.Message = strings.TrimPrefix(problem.Message, "addons[0].")
		problem.Pos = diag.Position{}
		c.Report(proxy.Pos, fmt.Sprintf("%.100s is left out: ", proxy.GetName()), problem)
	}
	return len(problems) == 0
}

var templateLine = regexp.MustCompile(`(?m)^( *)valuesTemplate: here$`)

// encode writes the template as a block, even where YAML's encoder would quote it. In quotes it could not be read, and clusterctl's variables would change.
func encode(set *v1alpha1.AddonSet) string {
	set = set.DeepCopy()
	a := &set.Spec.Addons[0]
	if a.ReleaseName == a.Name {
		a.ReleaseName = ""
	}
	text := a.ValuesTemplate
	fitsBlock := strings.TrimSpace(text) != "" && !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsGraphic(c) && c != '\n' && c != '\t' })
	if !fitsBlock {
		return string(importer.Encode(document(set)))
	}
	a.ValuesTemplate = "here"
	return templateLine.ReplaceAllStringFunc(string(importer.Encode(document(set))), func(line string) string {
		key := strings.TrimSuffix(line, "here")
		indent := strings.TrimSuffix(key, "valuesTemplate: ") + "  "
		lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		for i, line := range lines {
			if line != "" {
				lines[i] = indent + line
			}
		}
		return key + blockHeader(text) + "\n" + strings.Join(lines, "\n")
	})
}

func blockHeader(text string) string {
	header := "|"
	if strings.ContainsAny(text[:1], " \t\n") {
		header += "2"
	}
	if !strings.HasSuffix(text, "\n") {
		return header + "-"
	} else if strings.HasSuffix(text, "\n\n") {
		return header + "+"
	}
	return header
}

// setDocument has apiVersion before kind, as people write them.
type setDocument struct {
	APIVersion string                `json:"apiVersion"`
	Kind       string                `json:"kind"`
	Metadata   metav1.ObjectMeta     `json:"metadata"`
	Spec       v1alpha1.AddonSetSpec `json:"spec"`
}

func document(set *v1alpha1.AddonSet) setDocument {
	return setDocument{v1alpha1.APIVersion, v1alpha1.KindAddonSet, set.ObjectMeta, set.Spec}
}
