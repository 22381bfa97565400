package config

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/facts"
)

// elsewhere checks an entry of varsFrom or valuesFrom that has from. It reports false for one that reads from the cluster itself.
func (r *reader) elsewhere(at path, v v1alpha1.VarFrom) bool {
	switch {
	case v.From == "":
		return false
	case v.From != v1alpha1.FromManagement:
		r.fail(at.key("from"), fmt.Sprintf("from cannot be %.60q", v.From), "Write management, or remove it to read from the cluster itself.")
	case !r.file.inSet:
		r.fail(at.key("from"), "from: management works only in a set, since a command has no management cluster",
			"Remove it to read from the cluster itself, or use varsFiles or --var.")
	case !holdsKeys(v.Kind) || cmp.Or(v.APIVersion, "v1") != "v1":
		r.fail(at.key("kind"), at.key("kind").String()+" must be ConfigMap or Secret on the management cluster",
			"Cluster API's objects are facts, as in ${cluster.object.spec.topology.version}, ${cluster.controlPlane.spec.version} or ${cluster.infrastructure.status.network.id}.")
	default:
		r.managementObject(at.key("object"), v.Object)
	}
	return true
}

func (r *reader) managementObject(at path, text string) {
	name, err := facts.Values{
		Fact: func(string) (string, error) { return "x", nil },
		Var:  func(string) (any, error) { return nil, errors.New("it may refer to facts, but not to variables") },
	}.Expand(text)
	const hint = "Write a name without a namespace, as in ${cluster.name}-cloud-config. It is read in the cluster's own."
	if err != nil {
		r.fail(at, at.String()+": "+err.Error(), hint)
	} else if len(validation.IsDNS1123Subdomain(name)) > 0 {
		r.fail(at, at.String()+" does not name an object in the cluster's namespace", hint)
	}
}
