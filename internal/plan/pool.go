package plan

import (
	"runtime"
	"slices"
	"sync"
	"weak"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// Pool lets the inputs of many clusters hold one copy of each object that they have in common. It keeps none alive.
// It is safe for concurrent use, and the zero value is empty.
type Pool struct {
	mu      sync.Mutex
	objects map[poolKey]weak.Pointer[object.Object]
}

type poolKey struct {
	digest string
	pos    diag.Position
}

// Share takes an input that no one else has yet. It leaves out each Secret, and all that holds something of one.
func (p *Pool) Share(in *Input) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.objects == nil {
		p.objects = map[poolKey]weak.Pointer[object.Object]{}
	}
	for _, m := range slices.Concat(in.Manifests, in.Hooks) {
		if m.Public != nil || m.Source.ID().Is(object.Secret) {
			continue
		}
		key := poolKey{m.Digest, m.Source.Pos}
		if twin := p.objects[key].Value(); twin != nil {
			m.Source = twin
			continue
		}
		p.objects[key] = weak.Make(m.Source)
		runtime.AddCleanup(m.Source, p.forget, key)
	}
}

func (p *Pool) forget(key poolKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.objects[key].Value() == nil {
		delete(p.objects, key)
	}
}
