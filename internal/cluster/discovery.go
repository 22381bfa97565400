package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
)

// served is client-go's ServerGroupsAndResources in one round trip: that asks for /api and only then for /apis.
func (c *Client) served(ctx context.Context) (groups []*metav1.APIGroup, lists []*metav1.APIResourceList, err error) {
	if c.unaggregated.Load() {
		return discovery.ServerGroupsAndResourcesWithContext(ctx, c.discovery)
	}
	var core, named apidiscovery.APIGroupDiscoveryList
	var coreErr error
	var wg sync.WaitGroup
	wg.Go(func() { core, coreErr = c.aggregated(ctx, "/api") })
	named, err = c.aggregated(ctx, "/apis")
	wg.Wait()
	if err := cmp.Or(coreErr, err); err != nil {
		return nil, nil, err
	}
	if len(core.Items) == 0 || len(named.Items) == 0 {
		c.unaggregated.Store(true)
		return c.served(ctx)
	}
	core.Items = append(core.Items, named.Items...)
	all, resources, failed := discovery.SplitGroupsAndResources(core)
	for i := range all.Groups {
		groups = append(groups, &all.Groups[i])
	}
	if len(failed) > 0 {
		err = &discovery.ErrGroupDiscoveryFailed{Groups: failed}
	}
	return groups, slices.Collect(maps.Values(resources)), err
}

// aggregated returns no items if the server answers in another form.
func (c *Client) aggregated(ctx context.Context, path string) (list apidiscovery.APIGroupDiscoveryList, _ error) {
	var contentType string
	result := c.rest.Get().AbsPath(path).SetHeader("Accept", discovery.AcceptV2+","+discovery.AcceptV1).Do(ctx).ContentType(&contentType)
	body, err := result.Raw()
	kind := schema.GroupVersionKind{Group: "apidiscovery.k8s.io", Version: "v2", Kind: "APIGroupDiscoveryList"}
	if is, _ := discovery.ContentTypeIsGVK(contentType, kind); err != nil || !is {
		return list, err
	}
	err = json.Unmarshal(body, &list)
	return list, err
}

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
	c.version.Store(&info.GitVersion)
	return info.GitVersion, nil
}

// VersionMayDiffer asks again, if Version has been called before. A server that does not answer may be another.
func (c *Client) VersionMayDiffer(ctx context.Context) bool {
	known := c.version.Load()
	if known == nil {
		return false
	}
	now, err := c.Version(ctx)
	return err != nil || now != *known
}
