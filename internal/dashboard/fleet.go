package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/report"
)

const (
	// debounce gathers a burst of changes into one update.
	debounce         = 250 * time.Millisecond
	slowestDiscovery = 15 * time.Second
	slowestProbe     = 20 * time.Second
)

// Fleet is the sets of a management cluster. It never contacts their clusters.
type Fleet struct {
	// Namespace is empty for all.
	Namespace string

	api      client.WithWatch
	sets     feed[*v1alpha1.AddonSet]
	bindings feed[*v1alpha1.AddonBinding]
	// The page does without these if it must.
	wideSets               feed[*v1alpha1.ClusterAddonSet]
	secrets                feed[*metav1.PartialObjectMetadata]
	clusters, resourceSets feed[*unstructured.Unstructured]
	events                 feed[*corev1.Event]
	// unanswered holds why the last probe failed, or nil.
	unanswered atomic.Pointer[error]
}

// OpenFleet takes the first of the namespaces whose sets and bindings may be listed. An empty one stands for all.
func OpenFleet(ctx context.Context, config *rest.Config, namespaces ...string) (*Fleet, error) {
	api, err := connect(config)
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		one := &client.ListOptions{Namespace: namespace, Limit: 1}
		err = api.List(ctx, &v1alpha1.AddonSetList{}, one)
		if err == nil {
			err = api.List(ctx, &v1alpha1.AddonBindingList{}, one)
		}
		if err == nil {
			return newFleet(api, namespace), nil
		} else if !apierrors.IsForbidden(err) {
			break
		}
	}
	return nil, err
}

func connect(config *rest.Config) (client.WithWatch, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	// Discovery takes no context, so it needs a timeout, which would cut a watch short.
	config.Timeout = cmp.Or(config.Timeout, slowestDiscovery)
	timed, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, timed)
	if err != nil {
		return nil, err
	}
	config.Timeout = 0
	return client.NewWithWatch(config, client.Options{Scheme: member.Scheme(), Mapper: mapper})
}

func newFleet(api client.WithWatch, namespace string) *Fleet {
	all := client.ListOptions{Namespace: namespace}
	return &Fleet{
		Namespace: namespace, api: api,
		sets:         feed[*v1alpha1.AddonSet]{lists: []client.ObjectList{&v1alpha1.AddonSetList{}}, options: all},
		wideSets:     feed[*v1alpha1.ClusterAddonSet]{lists: []client.ObjectList{&v1alpha1.ClusterAddonSetList{}}},
		bindings:     feed[*v1alpha1.AddonBinding]{lists: []client.ObjectList{&v1alpha1.AddonBindingList{}}, options: all},
		clusters:     feed[*unstructured.Unstructured]{lists: clusterAPI(member.ClusterKind()), options: all, trim: member.Trim},
		resourceSets: feed[*unstructured.Unstructured]{lists: clusterAPI(crs.SetKind()), options: all},
		// Metadata alone: the kubeconfigs stay on the server.
		secrets: feed[*metav1.PartialObjectMetadata]{
			lists:   []client.ObjectList{&metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}},
			options: client.ListOptions{Namespace: namespace, LabelSelector: labels.Set{v1alpha1.LabelCluster: "true"}.AsSelector()}, trim: member.Trim,
		},
		events: feed[*corev1.Event]{
			lists:   []client.ObjectList{&corev1.EventList{}},
			options: client.ListOptions{Namespace: namespace, FieldSelector: fields.Set{"reason": v1alpha1.EventRepaired, "involvedObject.kind": "AddonBinding"}.AsSelector()},
		},
	}
}

func clusterAPI(kind schema.GroupKind) (lists []client.ObjectList) {
	for _, version := range member.Versions() {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.WithVersion(version))
		lists = append(lists, list)
	}
	return lists
}

func (f *Fleet) run(ctx context.Context, b *board) {
	var running sync.WaitGroup
	defer running.Wait()
	changed := make(signal, 1)
	for _, follow := range []func(context.Context, client.WithWatch, signal){
		f.sets.follow, f.wideSets.follow, f.bindings.follow, f.secrets.follow, f.clusters.follow, f.resourceSets.follow, f.events.follow,
	} {
		running.Go(func() { follow(ctx, f.api, changed) })
	}
	running.Go(func() { f.probe(ctx, changed) })
	for {
		select {
		case <-changed:
		case <-time.After(heartbeat): // A soak or a timeout may end without a write.
		case <-ctx.Done():
			return
		}
		f.publish(b)
		parallel.Sleep(ctx, debounce)
	}
}

// probe asks for something that only etcd can answer. A server that has lost it still serves watches, from its cache.
func (f *Fleet) probe(ctx context.Context, changed signal) {
	for parallel.Sleep(ctx, heartbeat); ctx.Err() == nil; parallel.Sleep(ctx, heartbeat) {
		asking, cancel := context.WithTimeout(ctx, slowestProbe)
		err := f.api.List(asking, &v1alpha1.AddonSetList{}, &client.ListOptions{
			Namespace: f.Namespace, Limit: 1, FieldSelector: fields.OneTermEqualSelector("metadata.name", "probe"),
		})
		if asking.Err() != nil {
			err = fmt.Errorf("no answer within %s", slowestProbe)
		}
		cancel()
		f.unanswered.Store(&err)
		changed.raise()
	}
}

// silence is why the last probe failed.
func (f *Fleet) silence() error {
	if err := f.unanswered.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *Fleet) publish(b *board) {
	h := head{View: "fleet", Namespace: f.Namespace}
	sets, setsTried, setsErr := f.sets.read()
	bindings, bindingsTried, bindingsErr := f.bindings.read()
	if !setsTried || !bindingsTried {
		return // Half an answer would look like an empty fleet.
	}
	if err := cmp.Or(setsErr, bindingsErr, f.silence()); err != nil {
		h.Stale = fmt.Sprintf("The management cluster cannot be followed: %v. Check the connection and your credentials.", err)
	}
	shown := f.wide(&h, bindings)
	for _, s := range sets {
		shown = append(shown, addonset.Of(s))
	}
	for _, s := range crs.TakenOver(optional(&h, &f.resourceSets, crs.Kind+"s", "those that are taken over")) {
		shown = append(shown, s.AsAddonSet())
	}
	m := matrix{
		all: entries{}, now: time.Now(),
		members: member.All(optional(&h, &f.clusters, "Clusters", "their labels and stages"),
			values(optional(&h, &f.secrets, "Secrets", "the labels and stages of the clusters that they register"))),
		repairs: repairsOf(optional(&h, &f.events, "Events", "repairs of drift")),
	}
	for _, s := range report.Sets(shown, values(bindings), m.now) {
		m.add(s)
	}
	if h.Stale == "" && len(shown) > 0 && !slices.ContainsFunc(shown, func(s *addonset.Set) bool { return len(conditions.PulseOf(s.Status.Heartbeats, m.now)) > 0 }) {
		h.Stale = "No controller serves these sets. " + conditions.StartController
	}
	b.publish(h, m.all)
}

// wide returns the ClusterAddonSets that concern the page's namespace. It notes that they cannot be read only if there is a sign of one.
func (f *Fleet) wide(h *head, bindings []*v1alpha1.AddonBinding) (shown []*addonset.Set) {
	bound := map[string]bool{}
	for _, b := range bindings {
		if b.Spec.SetKind == v1alpha1.KindClusterAddonSet {
			bound[b.Spec.Set] = true
		}
	}
	if len(bound) == 0 {
		h = &head{}
	}
	for _, s := range optional(h, &f.wideSets, "ClusterAddonSets", "their add-ons") {
		if f.Namespace == "" || bound[s.Name] || s.Spec.SourceNamespace == f.Namespace {
			shown = append(shown, addonset.From(s))
		}
	}
	return shown
}

// optional reads a feed, and notes what is lost if it has failed.
func optional[T client.Object](h *head, f *feed[T], kind, loss string) []T {
	objects, _, err := f.read()
	switch {
	case unserved(err):
		return nil
	case apierrors.IsForbidden(err):
		h.Notes = append(h.Notes, fmt.Sprintf("You may not list and watch %s, so the page lacks %s.", kind, loss))
	case err != nil && h.Stale == "" && f.served():
		h.Notes = append(h.Notes, fmt.Sprintf("%s cannot be followed, so %s may be out of date: %v.", kind, loss, err))
	}
	return objects
}

func values[T any](pointers []*T) []T {
	all := make([]T, len(pointers))
	for i, p := range pointers {
		all[i] = *p
	}
	return all
}
