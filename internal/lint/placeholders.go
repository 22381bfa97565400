package lint

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
)

// longestText is above any configuration file that a person fills in, and below most dashboards.
const longestText = 16 << 10

// placeholders leaves out CRDs, which are most of a large add-on and describe values without holding any.
func (l *linter) placeholders() {
	scan := scanner{scripted: map[scriptedMarker]bool{}}
	for _, s := range l.steps {
		if !s.ID.Is(object.CRD) {
			scan.step = s
			scan.builtIn = plan.BuiltIn(s.ID.Group)
			scan.secret = redact.IsSecret(s.Content())
			object.EachString(s.Content(), scan.visit)
		}
	}
	for _, h := range scan.hits {
		// Maps are walked in no fixed order, so only now are all scripts known.
		if h.severity == Warning && scan.scripted[scriptedMarker{h.step.Addon, h.token}] {
			continue
		}
		what := "the placeholder " + h.token
		hint := "Give it a value with replace in garboard.yaml."
		if redact.IsSecret(h.step.Content()) {
			what = "a placeholder"
		} else if strings.HasPrefix(h.token, "{{") {
			hint = "Render it with template: true in garboard.yaml, or give it a value with replace."
		}
		l.report(RulePlaceholder, h.severity, h.step, h.path.Path(), "still has "+what+" in "+h.path.String(), hint)
	}
}

type scanner struct {
	step            *plan.Step
	builtIn, secret bool
	path            object.Trail
	keys            []string // those on path
	hits            []hit
	// scripted holds the markers that a script of an add-on replaces when its pod starts.
	scripted map[scriptedMarker]bool
}

type scriptedMarker struct{ addon, marker string }

type hit struct {
	step     *plan.Step
	path     object.Trail
	token    string
	severity Severity
}

// visit passes over the items of a list within a list, which no field names.
func (s *scanner) visit(at object.Trail, text string) any {
	s.path = at
	s.keys = s.keys[:0]
	for i, step := range at {
		if step.Index < 0 {
			s.keys = append(s.keys, step.Key)
		} else if at[i-1].Index >= 0 {
			return nil
		}
	}
	if len(text) <= longestText && s.ancestor(0) != "description" {
		s.text(text)
	}
	return nil
}

func (s *scanner) text(text string) {
	if s.secret && s.keys[0] == "data" {
		decoded, _ := base64.StdEncoding.DecodeString(text)
		text = strings.TrimSpace(string(decoded))
	}
	for _, marker := range markers(text) {
		switch {
		case strings.Contains(text, "sed "):
			s.scripted[scriptedMarker{s.step.Addon, marker}] = true
		case s.plain() || text == marker && !s.inData() || s.flagValue(text) == marker:
			s.add(marker, Error)
		case !filledAtStart(marker, text):
			s.add(marker, Warning)
		}
	}
	switch token := template(text); {
	case token == "":
	case s.builtIn && (s.plain() || s.isEnvValue() && text == token):
		s.add(token, Error)
	case s.plain() || s.builtIn && s.flagValue(text) == token || s.secret && text == token:
		s.add(token, Warning)
	}
}

func (s *scanner) add(token string, severity Severity) {
	s.hits = append(s.hits, hit{s.step, slices.Clone(s.path), token, severity})
}

// ancestor returns the field that is n levels above the present one.
func (s *scanner) ancestor(n int) string {
	if n >= len(s.keys) {
		return ""
	}
	return s.keys[len(s.keys)-1-n]
}

// inData reports whether the field's key is the author's own, so that it says nothing of the value.
func (s *scanner) inData() bool { return s.keys[0] == "data" || s.ancestor(1) == "annotations" }

// plain trusts only the top of a custom resource: deeper down, many hold templates for their controller.
func (s *scanner) plain() bool {
	return isPlain(s.ancestor(0)) && !s.inData() && (s.builtIn || len(s.keys) <= 2)
}

func (s *scanner) isEnvValue() bool { return s.ancestor(0) == "value" && s.ancestor(1) == "env" }

// flagValue returns the value of an argument of the form --flag=value, or "".
func (s *scanner) flagValue(text string) string {
	if (s.ancestor(0) != "args" && s.ancestor(0) != "command") || !strings.HasPrefix(text, "-") {
		return ""
	}
	_, value, _ := strings.Cut(text, "=")
	return value
}

var (
	// markerPattern is what authors write for a person or sed to replace. No
	// template language gives it a meaning, so it is suspect in any text.
	markerPattern = regexp.MustCompile(`\b__[A-Z][A-Z0-9_]*[A-Z0-9]__\b|\b(?:CHANGE|REPLACE)[-_]?(?:ME|THIS)\b|` +
		`\bREPLACE_WITH_[A-Z0-9_]+|\bYOUR_[A-Z0-9_]+|<(?i:your|insert|replace|change)[-_ ][\w -]{1,60}>`)
	// wholePattern is suspect only as a whole value: <TAG> could be XML.
	wholePattern = regexp.MustCompile(`^(?:(?i:(?:change|replace)[-_]?me)|<[A-Z][A-Z0-9_-]+>)$`)
	// templatePattern is at home in scripts, alerts and dashboards.
	templatePattern = regexp.MustCompile(`\{\{-?\s*\.[A-Za-z][^{}\n]{0,80}\}\}|\$\{[A-Z][A-Z0-9_]*(?::?[-=?][^{}\n]{0,80})?\}`)
)

// markers lists the markers in text, outside comment lines. Plain searches come
// first, because the patterns are a hundred times slower.
func markers(text string) []string {
	if len(text) < 64 && (strings.HasPrefix(text, "<") || strings.EqualFold(text[max(0, len(text)-2):], "me")) && wholePattern.MatchString(text) {
		return []string{text}
	}
	if !mayHoldMarker(text) {
		return nil
	}
	var found []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if mayHoldMarker(line) && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") {
			found = append(found, markerPattern.FindAllString(line, -1)...)
		}
	}
	return slices.DeleteFunc(found, func(marker string) bool {
		return slices.Contains([]string{"__FILE__", "__LINE__", "__DIR__", "__CLASS__", "__FUNCTION__", "__END__", "__DATA__", "__PACKAGE__"}, marker)
	})
}

const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// mayHoldMarker passes over dashboards, which are full of $__interval and <br>.
func mayHoldMarker(text string) bool {
	return slices.ContainsFunc([]string{"CHANGE", "REPLACE", "YOUR_"}, func(clue string) bool { return strings.Contains(text, clue) }) ||
		isFollowedBy(text, "__", capitals+"_") || isFollowedBy(text, "<", "YyIiRrCc")
}

func isFollowedBy(text, start, letters string) bool {
	for {
		_, rest, _ := strings.Cut(text, start)
		if rest == "" {
			return false
		}
		if strings.IndexByte(letters, rest[0]) >= 0 {
			return true
		}
		text = rest
	}
}

func template(text string) string {
	if !isFollowedBy(text, "${", capitals) && !isFollowedBy(text, "{{", "{-. \t\n\f\r") {
		return ""
	}
	return templatePattern.FindString(text)
}

// filledAtStart reports whether a well-known program replaces a marker in its own configuration.
func filledAtStart(marker, text string) bool {
	cniInstaller := strings.HasPrefix(marker, "__") && strings.Contains(text, `"cniVersion"`)
	nodeLocalDNS := marker == "__PILLAR__CLUSTER__DNS__" || marker == "__PILLAR__UPSTREAM__SERVERS__"
	return cniInstaller || nodeLocalDNS
}

// isPlain reports whether a field holds a name, an image or an address, and so no script or template.
func isPlain(key string) bool {
	return slices.Contains([]string{
		"image", "name", "namespace", "serviceAccountName", "secretName", "claimName", "storageClassName", "ingressClassName",
		"priorityClassName", "nodeName", "host", "hosts", "hostname", "hostnames", "dnsNames", "externalName", "server", "url",
		"ip", "address", "addresses", "cidr", "cidrs", "nameservers", "searches", "externalIPs", "loadBalancerIP", "loadBalancerSourceRanges",
	}, key)
}
