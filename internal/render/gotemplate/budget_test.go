package gotemplate

import (
	"strings"
	"testing"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/manifest"
)

func TestEndlessTemplatesEnd(t *testing.T) {
	for name, text := range map[string]string{
		"a number":     `{{ range 1000000000000 }}{{ end }}`,
		"nested loops": `{{ range until 100000 }}{{ range 100000 }}{{ end }}{{ end }}`,
		"a long list":  `{{ until 1000000000000 }}`,
		"recursion":    `{{ define "f" }}{{ if . }}{{ template "f" (sub . 1) }}{{ template "f" (sub . 1) }}{{ end }}{{ end }}{{ template "f" 60 }}`,
	} {
		var findings diag.Findings
		Execute(t.Context(), []manifest.File{{Name: "a.yaml", Data: []byte(text)}}, facts.Values{}, "", &findings)
		if len(findings.Errors) != 1 || !strings.Contains(findings.Errors[0].String(), "a.yaml:1: the template loops more than") {
			t.Errorf("%s: got %v", name, findings.Errors)
		}
	}
}
