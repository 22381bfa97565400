package lint

import (
	"regexp"
	"slices"
	"strings"
)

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

func mayHoldMarker(text string) bool {
	for _, clue := range [...]string{"__", "<", "CHANGE", "REPLACE", "YOUR_"} {
		if strings.Contains(text, clue) {
			return true
		}
	}
	return false
}

// template returns the first unrendered expression in text, or "".
func template(text string) string {
	if !strings.Contains(text, "{") {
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
	switch key {
	case "image", "name", "namespace", "serviceAccountName", "secretName", "claimName", "storageClassName", "ingressClassName",
		"priorityClassName", "nodeName", "host", "hosts", "hostname", "hostnames", "dnsNames", "externalName", "server", "url",
		"ip", "address", "addresses", "cidr", "cidrs", "nameservers", "searches", "externalIPs", "loadBalancerIP", "loadBalancerSourceRanges":
		return true
	default:
		return false
	}
}
