package life

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/internal/object"
)

// gateState is that of Cluster API's feature gate RuntimeSDK, without which it ignores upgradeHook.
type gateState int

const (
	gateUnknown gateState = iota
	gateOn
	gateOff
)

// gate reads the flags of Cluster API's controller. No API tells its feature gates.
type gate struct {
	reader client.Reader

	mu   sync.Mutex
	last gateState
	at   time.Time
}

func (g *gate) state(ctx context.Context) gateState {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.at) < recheck {
		return g.last
	}
	deployments := &unstructured.UnstructuredList{}
	deployments.SetGroupVersionKind(object.Deployment.GroupKind().WithVersion("v1"))
	_ = g.reader.List(ctx, deployments, client.MatchingFields{"metadata.name": "capi-controller-manager"}) // What cannot be read is unknown.
	g.last, g.at = gateOf(deployments.Items), time.Now()
	return g.last
}

var runtimeSDK = regexp.MustCompile(`\bRuntimeSDK=(\w+)`)

// gateOf is unknown unless all Deployments of that name agree: a tenant may have one too.
func gateOf(deployments []unstructured.Unstructured) gateState {
	var states []gateState
	for _, d := range deployments {
		state := gateUnknown
		for _, container := range object.Maps(d.Object, "spec", "template", "spec", "containers") {
			for _, match := range runtimeSDK.FindAllStringSubmatch(strings.Join(object.Strings(container, "args"), " "), -1) {
				if on, err := strconv.ParseBool(match[1]); err == nil {
					state = map[bool]gateState{true: gateOn, false: gateOff}[on]
				}
			}
		}
		states = append(states, state)
	}
	if len(slices.Compact(states)) != 1 {
		return gateUnknown
	}
	return states[0]
}
