// Package management reads what the management cluster holds for one of its clusters, and tells when that changes.
// It is where tenants are kept apart: nothing that it is asked, and nothing that it reads, can lead it out of the cluster's namespace.
package management

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
)

// requestTimeout keeps a management cluster that hangs from holding a reconcile.
const requestTimeout = 10 * time.Second

// Reader is the discover.Management of one cluster. It reads an object when it is first asked about, and again only once it has changed.
type Reader struct {
	api     client.Reader
	cluster client.ObjectKey
	managed bool
	// following is nil if nothing is watched.
	following *subscription

	// mu is held across requests, so that add-ons which want one object share its cost.
	mu sync.Mutex
	// objects has nil for what is absent.
	objects map[place]map[string]any
	// answers holds the first answer to each question of this edition, and outdated says that one has been answered otherwise since.
	answers  map[question]answer
	outdated bool
	edition  int
}

type place struct {
	resource schema.GroupResource
	client.ObjectKey
}

// question is about a detail or else a variable.
type question struct {
	detail string
	ask    facts.Ask
	from   v1alpha1.VarFrom
}

type answer struct {
	value   discover.Value
	problem string
}

// NewReader makes one that sees each object as it first finds it.
func NewReader(api client.Reader, m member.Member) *Reader {
	return &Reader{api: api, cluster: m.NamespacedName, managed: m.Managed, objects: map[place]map[string]any{}, answers: map[question]answer{}}
}

// Detail implements discover.Management.
func (r *Reader) Detail(ctx context.Context, name string, ask facts.Ask) (string, error) {
	value, err := r.ask(ctx, question{detail: name, ask: ask})
	return value.Text, err
}

// Var implements discover.Management.
func (r *Reader) Var(ctx context.Context, from v1alpha1.VarFrom) (discover.Value, error) {
	return r.ask(ctx, question{from: from})
}

func (r *Reader) ask(ctx context.Context, q question) (discover.Value, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, err := r.evaluate(ctx, q)
	_, isAnswer := errors.AsType[*diag.Problem](err)
	switch {
	case err == nil || isAnswer:
		return value, err
	case apierrors.IsForbidden(err):
		return value, missing("a right on the management cluster: "+err.Error(),
			"Allow get, list and watch. The controller has what a ClusterRole labelled "+LabelAggregate+"=true allows.")
	}
	return value, missing("an answer from the management cluster: "+err.Error(), "")
}

// LabelAggregate adds a ClusterRole's rules to the controller's.
const LabelAggregate = "garboard.dev/aggregate-to-controller"

// evaluate notes the answer, if there is one: a value or a *diag.Problem.
func (r *Reader) evaluate(ctx context.Context, q question) (value discover.Value, err error) {
	if q.detail != "" {
		value.Text, err = r.detail(ctx, q.detail, q.ask)
	} else {
		value, err = r.variable(ctx, q.from)
	}
	now := answer{value: value}
	if problem, isAnswer := errors.AsType[*diag.Problem](err); isAnswer {
		now.problem = problem.Message
	} else if err != nil {
		return value, err
	}
	if first, asked := r.answers[q]; !asked {
		r.answers[q] = now
	} else if first != now && !r.outdated {
		r.outdated = true
		r.following.wake()
	}
	return value, err
}

// Edition rises whenever some question has another answer than before, and only then. Whoever asked must then ask anew.
func (r *Reader) Edition(ctx context.Context) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.following.takeNews() {
		for q := range maps.Clone(r.answers) {
			_, err := r.evaluate(ctx, q)
			if _, isAnswer := errors.AsType[*diag.Problem](err); err != nil && !isAnswer {
				r.following.retry()
				break
			}
		}
	}
	if r.outdated {
		r.outdated = false
		clear(r.answers)
		r.edition++
	}
	return r.edition
}

// object returns nil for one that is absent. Get returns nil for that too, or else an object with nothing but the apiVersion that was asked for.
func (r *Reader) object(ctx context.Context, at place, get func(context.Context) (*unstructured.Unstructured, error)) (map[string]any, error) {
	// Before the request, so that no change can fall between the two.
	changed := r.following.follow(at)
	if content, known := r.objects[at]; known && !changed {
		return content, nil
	}
	delete(r.objects, at)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := get(ctx)
	if err != nil || found == nil {
		return nil, err
	}
	r.following.watch(at.resource.WithVersion(found.GroupVersionKind().Version))
	r.objects[at] = nil
	if found.GetName() != "" {
		r.objects[at] = found.Object
	}
	return r.objects[at], nil
}

func (r *Reader) variable(ctx context.Context, from v1alpha1.VarFrom) (discover.Value, error) {
	key := client.ObjectKey{Namespace: r.cluster.Namespace, Name: from.Object}
	isSecret := from.Kind == string(object.Secret)
	if !isName(key.Name) || (!isSecret && from.Kind != string(object.ConfigMap)) {
		return discover.Value{}, &diag.Problem{
			Message: fmt.Sprintf("%s %.70q is no ConfigMap or Secret in the cluster's namespace", from.Kind, key.Name), Hint: "Check the facts that its name is made of.",
		}
	}
	content, err := r.object(ctx, place{schema.GroupResource{Resource: strings.ToLower(from.Kind) + "s"}, key}, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return r.getCore(ctx, key, isSecret)
	})
	if guarded, is := errors.AsType[*GuardedError](err); is {
		r.following.watch(corev1.SchemeGroupVersion.WithResource("secrets"))
		return discover.Value{}, &diag.Problem{Message: guarded.Error(), Hint: "Keep the value in a Secret of its own, under another name."}
	} else if err != nil {
		return discover.Value{}, err
	}
	from.Object = key.String()
	value, err := discover.Select(from, content)
	if problem, is := errors.AsType[*diag.Problem](err); is && problem.Phase == diag.Waiting {
		return value, missing(problem.Need+" on the management cluster", problem.Hint)
	}
	return value, err
}

func (r *Reader) getCore(ctx context.Context, key client.ObjectKey, isSecret bool) (*unstructured.Unstructured, error) {
	secret := &corev1.Secret{}
	var typed client.Object = &corev1.ConfigMap{}
	if isSecret {
		typed = secret
	}
	err := r.api.Get(ctx, key, typed)
	if err == nil && isSecret {
		err = CheckSecret(ctx, r.api, secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	found := &unstructured.Unstructured{}
	found.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	found.SetAPIVersion("v1")
	return withoutNoise(found), err
}

// missing makes the add-on wait, on this cluster alone.
func missing(what, hint string) error {
	return new(diag.Needs(diag.Waiting, diag.ValueMissing, what).WithHint(hint))
}
