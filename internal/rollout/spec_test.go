package rollout_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/rollout"
)

func specOf(t *testing.T, text string) (spec v1alpha1.Rollout) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestAClusterIsInTheFirstStageThatSelectsIt(t *testing.T) {
	stages, err := rollout.SelectorsOf(specOf(t, `stages: [
  {name: canary, clusterSelector: {matchLabels: {canary: "true"}}},
  {name: faulty, clusterSelector: {matchExpressions: [{key: env, operator: Resembles}]}},
  {name: test, clusterSelector: {matchLabels: {env: test}}}]`))
	if err == nil || !strings.Contains(err.Error(), "stage faulty") {
		t.Errorf("got %v, want the faulty stage named", err)
	}
	for want, cluster := range map[int]labels.Set{0: {"canary": "true", "env": "test"}, 2: {"env": "test"}, 3: {"env": "prod"}} {
		if got := stages.Of(cluster); got != want {
			t.Errorf("%v is in stage %d, want %d", cluster, got, want)
		}
	}
}

func TestWindows(t *testing.T) {
	spec := specOf(t, `{windows: [{schedule: "0 22 * * MON-THU", duration: 4h, timeZone: Europe/Berlin}, {schedule: "0 12 * * SAT", duration: 1h}],
  stages: [{name: canary, clusterSelector: {}, windows: [{schedule: "* * * * *", duration: 1m}]}]}`)
	// The first of January is a Thursday, and summer time begins on the 29th of March.
	for now, want := range map[string]string{
		"2026-01-01T20:59:59Z": "2026-01-01T21:00:00Z",
		"2026-01-01T21:00:00Z": "open",
		"2026-01-02T00:59:00Z": "open",
		"2026-01-02T01:00:00Z": "2026-01-03T12:00:00Z",
		"2026-03-28T13:00:00Z": "2026-03-30T20:00:00Z",
	} {
		at, _ := time.Parse(time.RFC3339, now)
		stages := rollout.StagesOf(spec, rollout.Controls{}, 1, at)
		got := "open"
		if opens := stages[1].OpensAt; !opens.IsZero() {
			got = opens.UTC().Format(time.RFC3339)
		}
		if got != want || !stages[0].OpensAt.IsZero() {
			t.Errorf("at %s: got %s, want %s; the canary opens at %s", now, got, want, stages[0].OpensAt)
		}
	}
}

func TestBadRolloutsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`maxUnavailable: 0%`:                                                                    "a percentage from 1%",
		`windows: [{schedule: "TZ=UTC", duration: 1h}]`:                                         "five fields",
		`windows: [{schedule: "0 25 * * *", duration: 1h}]`:                                     "is not valid",
		`windows: [{schedule: "0 0 30 2 *", duration: 1h}]`:                                     "no day that exists",
		`windows: [{schedule: "0 0 * * *", duration: 0s}]`:                                      "at least 1m",
		`stages: [{name: s, windows: [{schedule: "0 0 * * *", duration: 1h, timeZone: CEST}]}]`: `stage s: "CEST" is no time zone`,
	} {
		if err := rollout.Check(specOf(t, text), epoch); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestControlsAreReadAsPeopleWriteThem(t *testing.T) {
	c, err := rollout.ControlsOf(map[string]string{
		v1alpha1.AnnotationHold: "", v1alpha1.AnnotationPin: " west = 3 ,east=2,\n", v1alpha1.AnnotationApprove: "4/prod, 5/eu", v1alpha1.AnnotationLiftHalt: "1",
	})
	written := map[string]string{"other": "kept", v1alpha1.AnnotationWaive: "1/old"}
	c.WriteTo(written)
	want := map[string]string{
		"other": "kept", v1alpha1.AnnotationHold: "", v1alpha1.AnnotationPin: "east=2,west=3", v1alpha1.AnnotationApprove: "4/prod,5/eu", v1alpha1.AnnotationLiftHalt: "1",
	}
	if err != nil || !maps.Equal(written, want) || c.Highest() != 5 || strings.Join(rollout.StagesIn(c.Approved, 4), " ") != "prod" {
		t.Errorf("got %v and %v", written, err)
	}
	if _, err := rollout.ControlsOf(map[string]string{v1alpha1.AnnotationPin: "east"}); err == nil {
		t.Error("a pin without a revision was taken")
	}
}
