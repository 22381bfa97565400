// Package discover reads what manifests ask about a cluster: its facts, the
// fields that variables come from, and what charts look up. It changes nothing.
//
// An error is a *diag.Problem, whose Phase says whether it will pass, or else one for apierror.Classify.
package discover

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
)

// Reader answers for one cluster at one moment: it keeps facts, and their
// absence, so a later look needs a new Reader. It keeps no problem that will pass, and no error
// of the client, so those can be retried. It is safe for concurrent use.
type Reader struct {
	server    *server
	overrides Overrides
	// early says that there is no client yet, but will be.
	early bool

	// mu is held across requests, so that callers who want one fact share its cost.
	mu       sync.Mutex
	answers  map[string]answer
	warnings diag.Problems
}

type answer struct {
	value string
	err   error
}

// New makes a Reader, and sends nothing. With a nil client it is offline, and
// knows only the overrides and what follows from them.
func New(client *cluster.Client, kinds *cluster.Kinds, o Overrides) *Reader {
	s := &server{client: client, kinds: kinds, objects: map[object.ID]map[string]any{}, reads: Reads{}}
	return &Reader{server: s, overrides: o, answers: map[string]answer{}}
}

func (r *Reader) offline() bool { return r.server.client == nil }

// Early makes a Reader for the time before the server answers. Unlike an offline one, it derives nothing that the cluster may know better.
func Early(o Overrides) *Reader {
	r := New(nil, nil, o)
	r.early = true
	return r
}

// Warnings tells of the facts that had to be assumed.
func (r *Reader) Warnings() diag.Problems {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}

// Fact returns the value of ${cluster.NAME}, which is never empty. It is a facts.Lookup.
func (r *Reader) Fact(ctx context.Context, question string) (string, error) {
	ask, name := facts.CutAsk(question)
	if facts.IsDetail(name) {
		return r.detail(ctx, name, ask)
	}
	if err := checkName(name); err != nil {
		return "", err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fact(ctx, name)
}

func (r *Reader) fact(ctx context.Context, name string) (string, error) {
	if value := r.overrides.Facts[name]; value != "" {
		return value, nil
	}
	if a, ok := r.answers[name]; ok {
		return a.value, a.err
	}
	value, err := r.discover(ctx, name)
	if err == nil || isAbsent(err) {
		r.answers[name] = answer{value, err}
	}
	return value, err
}

func (r *Reader) discover(ctx context.Context, name string) (string, error) {
	switch name {
	case factName:
		return r.first(ctx, name, r.infrastructure("infrastructureName"), r.kubeadmName())
	case factUID:
		return r.first(ctx, name, source{"Namespace kube-system", r.server.uid})
	case facts.Namespace, facts.UniqueName:
		return "", absent(name, onlyInFleet)
	case factID:
		return r.id(ctx)
	case factVersion:
		return r.first(ctx, name, source{"/version", r.server.client.Version})
	case factOpenShiftVersion:
		// The operator chooses manifests by the release that it is moving to.
		desired := field("status", "desired", "version")
		return r.first(ctx, name, r.inObject("OpenShift's ClusterVersion version", kindClusterVersion.ID("", "version"), desired))
	case factAPIHost:
		e, err := r.endpoint(ctx, name)
		return e.host, err
	case factAPIPort:
		e, err := r.endpoint(ctx, name)
		return e.port, err
	case factServiceCIDR:
		return r.first(ctx, name, append(r.statedServiceRanges(), r.probedServiceRanges())...)
	case factDNSIP:
		return r.dnsIP(ctx)
	case factPodCIDR:
		return r.first(ctx, name, r.podRanges()...)
	default:
		return r.first(ctx, name, r.clusterAPI("labels", func(c map[string]any) string {
			return object.String(c, "metadata", "labels", strings.TrimPrefix(name, labelPrefix))
		}))
	}
}

// source is one place that may hold a fact. It reads as "" if it does not.
type source struct {
	place string
	read  func(context.Context) (string, error)
}

// first moves on from a source only if it is absent. After an error the next
// one might answer, but with a value that would change again on the next run.
func (r *Reader) first(ctx context.Context, name string, sources ...source) (string, error) {
	if r.offline() {
		return "", absent(name, "No cluster is asked here.")
	}
	var tried []string
	for _, s := range sources {
		if value, err := s.read(ctx); err != nil || value != "" {
			return value, err
		}
		tried = append(tried, s.place)
	}
	return "", absent(name, "Tried: "+strings.Join(tried, "; ")+".")
}

func absent(name, why string) error {
	return &diag.Problem{Message: "cannot discover ${cluster." + name + "}", Code: diag.Unknown, Hint: why, Remedy: remedyFor(name)}
}

func isAbsent(err error) bool {
	return err != nil && diag.From(err).Code == diag.Unknown
}

// unreadable is a source that is there but makes no sense, which is not absence.
func unreadable(place, why string) error {
	return &diag.Problem{Message: place + " " + why, Remedy: diag.Remedy{Kind: diag.StateFact, Subject: "NAME", Or: "correct it"}}
}

func (s *server) uid(ctx context.Context) (string, error) {
	namespace, err := s.await(ctx, object.Namespace.ID("", "kube-system"))
	return object.String(namespace, "metadata", "uid"), err
}

// id ends up in the names of cloud resources, so its format must never change.
// The letter keeps it a valid name for a Service, and no number to YAML.
func (r *Reader) id(ctx context.Context) (string, error) {
	uid, err := r.fact(ctx, factUID)
	if isAbsent(err) {
		return "", absent(factID, "It follows from ${cluster.uid}, which is not known.")
	} else if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(uid))
	return fmt.Sprintf("c%x", sum[:6]), nil
}
