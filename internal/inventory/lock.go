package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/parallel"
)

const (
	renewEvery = 4 * time.Second
	// Lease is how long a run must have seen a lock stay as it is, before it takes it. That needs no common clock.
	Lease = 15 * time.Second
	// ancient is an age that no difference between clocks explains.
	ancient = 10 * time.Minute
)

// Holder is a process.
type Holder struct {
	// Who reads user@host.
	Who string `json:"who"`
	PID int    `json:"pid"`
	// Space says among which processes the PID is unique. Containers may share a host's name.
	Space string `json:"space,omitempty"`
}

func (h Holder) String() string { return fmt.Sprintf("%s (process %d)", h.Who, h.PID) }

// Self is this process.
var Self = sync.OnceValue(func() Holder {
	host, _ := os.Hostname()
	// Only Linux has these two.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	who := strings.TrimPrefix(cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"))+"@"+host, "@")
	return Holder{Who: who, PID: os.Getpid(), Space: strings.TrimSpace(string(boot)) + namespace}
})

// Lock says that a run is changing an add-on. Each write of the inventory renews it.
type Lock struct {
	Holder
	// Renewed is in seconds since 1970, by the holder's clock.
	Renewed int64 `json:"renewed"`
}

// Live reports whether it is another process's, which may still be at work.
func (l Lock) Live() bool {
	self := Self()
	switch {
	case l == Lock{} || l.Holder == self || time.Since(time.Unix(l.Renewed, 0)) > ancient:
		return false
	case l.Space == "" || l.Space != self.Space:
		return true
	}
	process, err := os.FindProcess(l.PID)
	return err != nil || !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// LockOn returns the lock that the cluster holds for an add-on.
func (s *Store) LockOn(addon string) Lock {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state(addon).stored.lock
}

// SetLocked says whether the next Flush takes an add-on's lock or gives it up.
func (s *Store) SetLocked(addon string, locked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if st := s.addons[addon]; st != nil {
		st.locked = locked
	}
}

// KeepLocks renews this run's locks until ctx ends.
func (s *Store) KeepLocks(ctx context.Context) {
	for parallel.Sleep(ctx, time.Second); ctx.Err() == nil; parallel.Sleep(ctx, time.Second) {
		cluster.Each(s.Addons(), func(addon string) {
			if lock := s.LockOn(addon); lock.Holder == Self() && time.Since(time.Unix(lock.Renewed, 0)) > renewEvery {
				s.renew(ctx, addon)
			}
		})
	}
}

func (s *Store) renew(ctx context.Context, addon string) {
	s.mu.Lock()
	st, w := s.addons[addon], s.writers[addon]
	s.mu.Unlock()
	st.saving.Lock()
	defer st.saving.Unlock()
	if st.stored.lock.Holder == Self() && !s.inMemory && !s.Overtaken() {
		_ = s.merge(ctx, st, update{writer: w, release: st.stored.release, locked: true}) // The next Flush meets the same error.
	}
}

// Confirm fails if another run has overtaken this one. It is for writes that take no lock, such as repairs.
func (s *Store) Confirm(ctx context.Context, addon string) error {
	s.mu.Lock()
	st, w := s.addons[addon], s.writers[addon]
	s.mu.Unlock()
	if st == nil || s.inMemory {
		return nil
	}
	st.saving.Lock()
	defer st.saving.Unlock()
	if st.live == nil || st.stored.lock.Holder == Self() {
		return nil
	}
	return s.reload(ctx, st, w)
}

// Overtaken reports whether another run has made a release, or taken a lock, since the store was loaded. All that was decided from it is then void.
func (s *Store) Overtaken() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overtaken
}

// OvertakenProblem is why such a run starts again.
func OvertakenProblem() diag.Problem {
	return diag.Needs(diag.Transient, diag.Locked, "another look, since another run has changed the add-on").WithRemedy(diag.Remedy{Kind: diag.RunAgain})
}

func (s *Store) overtake() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overtaken = true
	return new(OvertakenProblem())
}
