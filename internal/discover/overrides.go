package discover

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/phrase"
)

const (
	factName             = "name"
	factUID              = "uid"
	factID               = "id"
	factVersion          = "version"
	factAPIHost          = "apiHost"
	factAPIPort          = "apiPort"
	factServiceCIDR      = "serviceCIDR"
	factDNSIP            = "dnsIP"
	factPodCIDR          = "podCIDR"
	factOpenShiftVersion = "openShiftVersion"
	labelPrefix          = "labels."

	fromKubeconfig = "kubeconfig"
)

// factNames lists the facts, apart from labels.KEY.
func factNames() []string {
	return []string{factName, factUID, factID, factVersion, factAPIHost, factAPIPort, factServiceCIDR, factDNSIP, factPodCIDR, factOpenShiftVersion, facts.Namespace, facts.UniqueName}
}

// Overrides are what the user states in place of discovery.
type Overrides struct {
	// Facts wins over everything, APIEndpoint included.
	Facts map[string]string
	// APIEndpoint is host:port, a URL, or "kubeconfig" for KubeconfigHost.
	APIEndpoint string
	// KubeconfigHost is never used unasked, because it may be a laptop's tunnel.
	KubeconfigHost string
	// Management is set for a cluster of a fleet.
	Management Management
}

// Check finds usage errors. KubeconfigHost need not be known yet.
func (o Overrides) Check() error {
	for _, name := range slices.Sorted(maps.Keys(o.Facts)) {
		if err := checkName(name); err != nil {
			return err
		}
		if want, ok := expected(name, o.Facts[name]); !ok {
			return fmt.Errorf("the cluster fact %s must be %s, not %q", name, want, o.Facts[name])
		}
	}
	if o.APIEndpoint == "" || (o.APIEndpoint == fromKubeconfig && o.KubeconfigHost == "") {
		return nil
	}
	_, err := o.endpoint()
	return err
}

// DNSIP returns the stated DNS address. It is not valid if none is stated.
func (o Overrides) DNSIP() netip.Addr {
	address, _ := netip.ParseAddr(o.Facts[factDNSIP])
	return address
}

var openShiftVersion = regexp.MustCompile(`^[1-9]\d*(\.|$)`)

// expected says what a fact's value must be, and whether it is that.
func expected(name, value string) (want string, ok bool) {
	switch name {
	case factVersion:
		_, err := version.ParseGeneric(value)
		return "a version such as v1.34.3", err == nil
	case factOpenShiftVersion:
		return "a version such as 4 or 4.19.2", openShiftVersion.MatchString(value)
	case factAPIHost:
		return "a host name or an IP address", isHost(value)
	case factAPIPort:
		return "a port number", isPort(value)
	case factDNSIP:
		_, err := netip.ParseAddr(value)
		return "an IP address", err == nil
	case factServiceCIDR, factPodCIDR:
		return "a range such as 10.96.0.0/12, or several with commas", parseRanges(value) != nil
	}
	return "some text", value != ""
}

func remedyFor(name string) diag.Remedy {
	if label, ok := strings.CutPrefix(name, labelPrefix); ok {
		return diag.Remedy{Kind: diag.StateLabel, Subject: label}
	}
	switch name {
	case factName:
		return diag.Remedy{Kind: diag.StateClusterName}
	case factAPIHost, factAPIPort:
		return diag.Remedy{Kind: diag.StateEndpoint}
	default:
		return diag.Remedy{Kind: diag.StateFact, Subject: name}
	}
}

func checkName(name string) error {
	if slices.Contains(factNames(), name) || facts.IsDetail(name) || (strings.HasPrefix(name, labelPrefix) && name != labelPrefix) {
		return nil
	}
	hint := "The facts are " + strings.Join(factNames(), ", ") + ", podCIDRs, serviceCIDRs and labels.KEY. " +
		"A set also has variables.NAME, object.FIELD, controlPlane.FIELD and infrastructure.FIELD."
	meant := phrase.Closest(name, factNames())
	if head, key, _ := strings.Cut(name, "."); key != "" && strings.HasPrefix(strings.ToLower(head), "lab") {
		meant = labelPrefix + key
	}
	if meant != "" {
		hint = "Did you mean " + meant + "? " + hint
	}
	return &diag.Problem{Message: "${cluster." + name + "} is not a cluster fact", Hint: hint}
}
