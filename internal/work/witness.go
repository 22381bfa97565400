package work

import (
	"sync"

	"garboard.dev/garboard/internal/inventory"
)

// Witness remembers the releases that one command has kept. A nil one remembers nothing.
type Witness struct {
	mu       sync.Mutex
	releases map[string]inventory.Release
}

func NewWitness() *Witness { return &Witness{releases: map[string]inventory.Release{}} }

func (w *Witness) See(addon string, r inventory.Release) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.releases[addon] = r
}

// Seen returns the zero value for an add-on that no run has kept.
func (w *Witness) Seen(addon string) inventory.Release {
	if w == nil {
		return inventory.Release{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.releases[addon]
}
