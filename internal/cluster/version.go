package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/version"
)

// Version returns the server's version, such as "v1.34.3".
func (c *Client) Version(ctx context.Context) (string, error) {
	a, err := c.do(ctx, c.rest.Get().AbsPath("/version"))
	if err != nil {
		return "", err
	}
	var info version.Info
	if json.Unmarshal(a.body, &info) != nil || info.GitVersion == "" {
		return "", errors.New("the server's answer is not a version")
	}
	return info.GitVersion, nil
}

// APIVersions lists every "group/version" and "group/version/Kind", sorted. A
// version that did not answer is listed without kinds: it is still registered.
func (k *Kinds) APIVersions() []string {
	var all []string
	for _, versions := range k.versions {
		for _, resource := range versions {
			apiVersion, kind := resource.ToAPIVersionAndKind()
			all = append(all, apiVersion, apiVersion+"/"+kind)
		}
	}
	for _, gv := range k.failed {
		all = append(all, gv.String())
	}
	slices.Sort(all)
	return slices.Compact(all)
}
