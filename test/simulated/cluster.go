package simulated

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// key names an object. Its plural has its group in front.
type key struct{ plural, namespace, name string }

// stored is one version of an object, in both views.
type stored struct {
	key
	partial        metav1.PartialObjectMetadata
	version        int
	full, metadata json.RawMessage
}

func (o *stored) view(r *http.Request) json.RawMessage {
	if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
		return o.metadata
	}
	return o.full
}

// answer sends metadata in protobuf if that is asked for, as a real server does, and else JSON.
func answer[T any](w http.ResponseWriter, r *http.Request, kind string, metadata interface{ Marshal() ([]byte, error) }, otherwise T) {
	if !strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		send(w, otherwise)
		return
	}
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: kind}}
	envelope.Raw, _ = metadata.Marshal() // Generated code that cannot fail.
	body, _ := envelope.Marshal()
	_, _ = w.Write(append([]byte("k8s\x00"), body...))
}

func (o *stored) answer(w http.ResponseWriter, r *http.Request) {
	answer(w, r, "PartialObjectMetadata", &o.partial, o.view(r))
}

func (o *stored) selectedBy(k key, label string) bool {
	inPlace := o.plural == k.plural && cmp.Or(k.namespace, o.namespace) == o.namespace && cmp.Or(k.name, o.name) == o.name
	return inPlace && (label == "" || o.partial.Labels[label] != "")
}

type cluster struct {
	name  string
	hangs atomic.Bool

	mu      sync.Mutex
	version int
	objects map[key]*stored
	// changed holds, by plural, what is closed when an object of that kind is written.
	changed map[string]chan struct{}
}

func newCluster(name string) *cluster {
	c := &cluster{name: name, objects: map[key]*stored{}, changed: map[string]chan struct{}{}}
	c.store(key{plural: "/namespaces", name: "kube-system"}, &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "kube-system"}}}, "")
	c.store(key{"/services", "default", "kubernetes"}, &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": "kubernetes"}, "spec": map[string]any{"clusterIP": "10.96.0.1", "clusterIPs": []any{"10.96.0.1"}},
	}}, "")
	return c
}

var resourcePath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/v\w+(?:/namespaces/([^/]+))?/([a-z]+)(?:/([^/]+))?$`)

func (c *cluster) serve(w http.ResponseWriter, r *http.Request) {
	parts := resourcePath.FindStringSubmatch(r.URL.Path)
	if parts == nil {
		w.WriteHeader(http.StatusNotImplemented)
		return
	}
	k := key{plural: parts[1] + "/" + parts[3], namespace: parts[2], name: parts[4]}
	label, _, _ := strings.Cut(r.URL.Query().Get("labelSelector"), "=")
	selection := k
	if name, one := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name="); one {
		selection.name = name
	}
	if r.URL.Query().Get("watch") != "" {
		c.watch(w, r, selection, label)
		return
	}
	body := &unstructured.Unstructured{}
	_ = json.NewDecoder(r.Body).Decode(&body.Object) // A read has none.
	c.mu.Lock()
	defer c.mu.Unlock()
	switch k.name = cmp.Or(k.name, body.GetName()); {
	case r.Method != http.MethodGet && r.Method != http.MethodDelete:
		if c.objects[k] == nil {
			w.WriteHeader(http.StatusCreated)
		}
		o := c.applied(k, body, r.URL.Query().Get("fieldManager"))
		if !r.URL.Query().Has("dryRun") {
			c.put(o)
			c.startPods(o)
		}
		o.answer(w, r)
	case k.name == "":
		items, list := []json.RawMessage{}, metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(c.version)}}
		for _, o := range c.objects {
			if o.selectedBy(selection, label) {
				items, list.Items = append(items, o.view(r)), append(list.Items, o.partial)
			}
		}
		answer(w, r, "PartialObjectMetadataList", &list, map[string]any{"kind": "List", "metadata": list.ListMeta, "items": items})
	case c.objects[k] == nil:
		status := apierrors.NewNotFound(schema.GroupResource{Resource: k.plural}, k.name).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(http.StatusNotFound)
		send(w, status)
	case r.Method == http.MethodDelete:
		// No watch is told: only old releases are deleted here, and nothing watches those.
		send(w, c.objects[k].full)
		delete(c.objects, k)
	default:
		c.objects[k].answer(w, r)
	}
}

func (c *cluster) store(k key, u *unstructured.Unstructured, manager string) {
	c.put(c.applied(k, u, manager))
}

// applied returns an object as it is once it is written.
func (c *cluster) applied(k key, u *unstructured.Unstructured, manager string) *stored {
	uid, generation := types.UID(fmt.Sprintf("%s-%024d", c.name, c.version+1)), int64(1)
	if earlier := c.objects[k]; earlier != nil {
		uid, generation = earlier.partial.UID, earlier.partial.Generation+1
	}
	owned, _ := json.Marshal(fieldsOf(u.Object)) // All here came from JSON.
	u.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: u.GetAPIVersion(), Time: new(metav1.Now()),
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(owned)),
	}})
	u.SetNamespace(k.namespace)
	u.SetUID(uid)
	u.SetGeneration(generation)
	c.allocateAddress(u)
	setStatus(u, false)
	return c.encoded(k, u)
}

func (c *cluster) encoded(k key, u *unstructured.Unstructured) *stored {
	c.version++
	o := &stored{key: k, version: c.version}
	u.SetResourceVersion(strconv.Itoa(o.version))
	o.full, _ = json.Marshal(u.Object)
	o.metadata, _ = json.Marshal(map[string]any{"metadata": u.Object["metadata"]})
	_ = json.Unmarshal(o.metadata, &o.partial)
	return o
}

func (c *cluster) put(o *stored) {
	c.objects[o.key] = o
	if changed := c.changed[o.plural]; changed != nil {
		close(changed)
		delete(c.changed, o.plural)
	}
}

// fieldsOf takes every list for atomic, and leaves out identity.
func fieldsOf(content map[string]any) map[string]any {
	owned := map[string]any{}
	for name, value := range content {
		if inner, _ := value.(map[string]any); !slices.Contains([]string{"apiVersion", "kind", "name", "namespace", "uid"}, name) {
			owned["f:"+name] = fieldsOf(inner)
		}
	}
	return owned
}

// watch sends the latest version of each object that has changed, in the order of the changes.
func (c *cluster) watch(w http.ResponseWriter, r *http.Request, k key, label string) {
	sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	bookmark := time.NewTicker(time.Minute) // As often as a real server's.
	defer bookmark.Stop()
	for {
		var news []*stored
		c.mu.Lock()
		for _, o := range c.objects {
			if o.version > sent && o.selectedBy(k, label) {
				news = append(news, o)
			}
		}
		if c.changed[k.plural] == nil {
			c.changed[k.plural] = make(chan struct{})
		}
		changed := c.changed[k.plural]
		sent = c.version
		c.mu.Unlock()
		slices.SortFunc(news, func(a, b *stored) int { return a.version - b.version })
		for _, o := range news {
			send(w, map[string]any{"type": "MODIFIED", "object": o.view(r)})
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-bookmark.C:
			send(w, map[string]any{"type": "BOOKMARK", "object": metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(sent)}}})
		case <-r.Context().Done():
			return
		}
	}
}
