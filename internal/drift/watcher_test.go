package drift

import (
	"fmt"
	"slices"
	"testing"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/engine"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/test/fixture"
)

func resource(kind object.Kind) object.Resource {
	return object.Resource{GroupVersionKind: kind.GroupKind().WithVersion("v1"), Namespaced: true}
}

func ours(kind object.Kind, namespace string) cluster.Query {
	return cluster.Query{Resource: resource(kind), Namespace: namespace, Labels: cluster.ManagedLabel}
}

// version is object team/a at a resourceVersion, with the fields that its add-on owns then.
func version(t *testing.T, n int, owned string) *cluster.Live {
	text := fmt.Sprintf("metadata: {namespace: team, name: a, uid: one, resourceVersion: '%d', labels: {garboard.dev/managed: 'true'}}", n)
	return fixture.Live(t, text, fixture.Applied(t, "garboard/app", owned))
}

func seen(kind object.Kind, live *cluster.Live) engine.Seen {
	return engine.Seen{Resource: resource(kind), ID: kind.ID(live.Namespace, live.Name), Live: live, Version: live.ResourceVersion, HasHealth: kind == object.Deployment}
}

// withoutWatches has no client. It starts no watch for a query that was refused, so the test delivers the events.
func withoutWatches(t *testing.T, queries ...cluster.Query) *Watcher {
	w := NewWatcher(t.Context(), nil)
	for _, q := range queries {
		w.refused[q] = true
	}
	return w
}

func newsOf(w *Watcher) News {
	for news := Stale; news > None; news-- {
		if w.Has(news) {
			return news
		}
	}
	return None
}

func TestWhatAnEventMeans(t *testing.T) {
	const all, fewer = "data.a, data.b", "data.a"
	edited := func(edit func(*cluster.Live)) *cluster.Live {
		live := version(t, 11, all)
		edit(live)
		return live
	}
	for _, c := range []struct {
		name  string
		kind  object.Kind
		event *cluster.Live
		gone  bool
		want  News
	}{
		{"the echo of our own write", object.Deployment, version(t, 10, all), false, None},
		{"drift that our write has since repaired", object.ConfigMap, version(t, 9, fewer), false, None},
		{"another manager's fields", object.ConfigMap, version(t, 11, all), false, None},
		{"status", object.Deployment, version(t, 11, all), false, Status},
		{"a Secret, whose values metadata does not show", object.Secret, version(t, 11, all), false, Doubt},
		{"one of our fields", object.Deployment, version(t, 11, fewer), false, Drift},
		{"deleted", object.ConfigMap, version(t, 11, all), true, Drift},
		{"being deleted", object.ConfigMap, edited(func(l *cluster.Live) { l.DeletionTimestamp = &l.CreationTimestamp }), false, Drift},
		{"replaced", object.ConfigMap, edited(func(l *cluster.Live) { l.UID = "two" }), false, Drift},
		{"applied from another manifest", object.ConfigMap, edited(func(l *cluster.Live) { l.Annotations = map[string]string{object.AnnotationDigest: "x"} }), false, Drift},
		{"another run's object", object.ConfigMap, edited(func(l *cluster.Live) { l.Name = "b" }), false, None},
	} {
		q := ours(c.kind, "team")
		w := withoutWatches(t, q)
		w.Expect([]engine.Seen{seen(c.kind, version(t, 10, all))}, nil)
		w.streams[q].Listed(nil, "1")
		if c.event.Name != "a" {
			w.streams[q].Changed(version(t, 10, all), false)
		}
		w.streams[q].Changed(c.event, c.gone)
		if got := newsOf(w); got != c.want || (len(w.Poked()) > 0) != (c.want != None) {
			t.Errorf("%s: got news %d and %d pokes, want news %d", c.name, got, len(w.Poked()), c.want)
		}
	}
}

func TestNewsLastsUntilARunHasSeenIt(t *testing.T) {
	q := ours(object.Deployment, "team")
	w := withoutWatches(t, q)
	want := func(when string, news News) {
		t.Helper()
		if got := newsOf(w); got != news {
			t.Errorf("%s: got news %d, want %d", when, got, news)
		}
	}
	w.Expect([]engine.Seen{seen(object.Deployment, version(t, 10, "spec.a"))}, nil)
	want("before the list", None)
	w.streams[q].Listed([]*cluster.Live{version(t, 11, "")}, "11")
	want("changed before the watch began", Drift)

	repaired := seen(object.Deployment, version(t, 12, "spec.a"))
	w.Expect([]engine.Seen{repaired}, nil)
	want("repaired, while the watch lags", None)
	w.streams[q].Changed(version(t, 13, "spec.a"), false)
	want("a new status", Status)
	repaired.Version = "14"
	w.Expect([]engine.Seen{repaired}, nil)
	want("its health was read since", None)

	w.streams[q].Changed(version(t, 15, ""), true)
	want("deleted", Drift)
	w.Expect(nil, nil)
	want("no longer in the source", None)
}

func TestAChangeToWhatWasReadMakesTheRenderingStale(t *testing.T) {
	q := cluster.Query{Resource: resource(object.ConfigMap), Namespace: "team"}
	read := map[object.ID]string{object.ConfigMap.ID("team", "a"): "10"}
	for _, c := range []struct {
		name   string
		read   map[object.ID]string
		listed []*cluster.Live
		want   News
	}{
		{"unchanged", read, []*cluster.Live{version(t, 10, "")}, None},
		{"changed", read, []*cluster.Live{version(t, 11, "")}, Stale},
		{"gone", read, nil, Stale},
		{"appeared", nil, []*cluster.Live{version(t, 11, "")}, Stale},
	} {
		w := withoutWatches(t, q)
		w.Expect(nil, discover.Reads{q: c.read})
		w.streams[q].Listed(c.listed, "20")
		if got := newsOf(w); got != c.want {
			t.Errorf("%s: got news %d, want %d", c.name, got, c.want)
		}
	}
}

func TestEachKindGetsOneWatch(t *testing.T) {
	in := func(namespace string) engine.Seen {
		live := version(t, 10, "data.a")
		live.Namespace = namespace
		return seen(object.ConfigMap, live)
	}
	unlabelled := in("other")
	unlabelled.Live.Labels = nil
	everywhere := ours(object.ConfigMap, "")
	for _, c := range []struct {
		name       string
		seen       []engine.Seen
		refused    []cluster.Query
		namespaces []string
	}{
		{"one namespace", []engine.Seen{in("a"), in("a")}, nil, []string{"a"}},
		{"several", []engine.Seen{in("a"), in("b"), in("b")}, nil, []string{""}},
		{"several, with narrow rights", []engine.Seen{in("a"), in("b")}, []cluster.Query{everywhere}, []string{"a", "b"}},
		{"what has no label cannot be watched", []engine.Seen{in("a"), unlabelled}, nil, []string{"a"}},
	} {
		var got []string
		for q := range withoutWatches(t, c.refused...).group(c.seen) {
			got = append(got, q.Namespace)
		}
		slices.Sort(got)
		if !slices.Equal(got, c.namespaces) {
			t.Errorf("%s: it watches %q, want %q", c.name, got, c.namespaces)
		}
	}
}

func TestOfASharedObjectTheLastWriteIsExpected(t *testing.T) {
	all := []engine.Seen{seen(object.ConfigMap, version(t, 9, "")), seen(object.ConfigMap, version(t, 11, "")), seen(object.ConfigMap, version(t, 10, ""))}
	if got := withoutWatches(t).group(all)[ours(object.ConfigMap, "team")][all[0].ID].version; got != "11" {
		t.Errorf("it expects version %s", got)
	}
}

func TestKindsThatMayNotBeWatchedAreNamedUntilRetried(t *testing.T) {
	w := withoutWatches(t, ours(object.Secret, "team"), ours(object.Pod, "team"))
	w.Expect([]engine.Seen{seen(object.Secret, version(t, 10, ""))}, nil)
	if got := w.Blind(); !slices.Equal(got, []string{"Secret"}) {
		t.Errorf("it is blind to %v", got)
	}
	w.Retry()
	if len(w.Blind())+len(w.streams)+len(w.refused) > 0 {
		t.Error("after Retry, the next Expect should start each watch anew")
	}
}

func TestAStatusIsNewsUntilItIsJudged(t *testing.T) {
	q := ours(object.Deployment, "team")
	id := object.Deployment.ID("team", "a")
	w := withoutWatches(t, q)
	w.Expect([]engine.Seen{seen(object.Deployment, version(t, 10, "spec.a"))}, nil)
	if versions := w.Versions(); len(versions) > 0 {
		t.Errorf("before the list, it vouches for %v", versions)
	}
	w.streams[q].Listed([]*cluster.Live{version(t, 12, "spec.a")}, "12")
	if got := w.Versions()[id]; got != "12" {
		t.Errorf("the latest version is %q", got)
	}
	for _, step := range []struct {
		judged string
		want   News
	}{{"11", Status}, {"12", None}} {
		w.Judged(map[object.ID]string{id: step.judged})
		if got := newsOf(w); got != step.want {
			t.Errorf("judged at %s: got news %d, want %d", step.judged, got, step.want)
		}
	}
	w.streams[q].Changed(version(t, 13, ""), false)
	w.Judged(map[object.ID]string{id: "13"})
	if got := newsOf(w); got != Drift {
		t.Errorf("a verdict on its health has turned drift into news %d", got)
	}
}

func TestReconnectionIsToldOnce(t *testing.T) {
	q := ours(object.ConfigMap, "team")
	w := withoutWatches(t, q)
	w.Expect([]engine.Seen{seen(object.ConfigMap, version(t, 10, "data.a"))}, nil)
	if w.TakeResumed() {
		t.Error("a watch has resumed before it began")
	}
	w.streams[q].Resumed()
	if len(w.Poked()) == 0 || !w.TakeResumed() || w.TakeResumed() || newsOf(w) != None {
		t.Error("a reconnection must poke, be told once, and be no news of an object")
	}
}
