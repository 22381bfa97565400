// Package history keeps an add-on's last releases in Secrets beside its inventory: one that lists them, and some for each one's content.
package history

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
)

const (
	// formatVersion covers the list and the contents. It rises whenever an older Garboard could misread either.
	formatVersion = 1
	// Kept is how many releases a history holds.
	Kept = 10

	labelList, typeList       = "garboard.dev/history", "garboard.dev/history"
	labelContent, typeContent = "garboard.dev/release-of", "garboard.dev/release"
	listKey, contentKey       = "history.json", "release.json.gz"
	manager                   = "garboard"
)

// Record is one release as the history lists it.
type Record struct {
	inventory.Release
	// Source is plan.Provenance.Label, and SecretDigest is plan.Source's, which the inventory must not hold.
	Source       string `json:"source,omitempty"`
	SecretDigest string `json:"secretDigest"`
	// Parts is how many Secrets hold its content.
	Parts int `json:"parts"`
	// HasRuns says that its content has Runs.
	HasRuns bool `json:"hasRuns,omitempty"`
	// Lookups is some of plan.Source's. They are listed here so that they can be sent while the content is read.
	Lookups []object.Lookup `json:"lookups,omitempty"`
}

type list struct {
	Version  int      `json:"version"`
	Addon    string   `json:"addon"`
	Releases []Record `json:"releases"`
}

// Store is one run's view of a cluster's histories. Each add-on may be used by one goroutine at a time.
type Store struct {
	client    *cluster.Client
	namespace string
	// Forbidden says that this identity may not list Secrets there, and so has no history.
	Forbidden bool

	checking  sync.Mutex
	mayDelete bool

	mu sync.Mutex
	// written holds the checksum of each part that this run has written.
	written map[string][sha256.Size]byte
	// lists and unreadable go by the Secret's name.
	lists      map[string][]Record
	unreadable map[string]*diag.Problem
}

func secrets() object.Resource {
	return object.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, Plural: "secrets", Namespaced: true}
}

// Load reads the list of each history in a namespace.
func Load(ctx context.Context, client *cluster.Client, namespace string) (*Store, error) {
	found, err := client.List(ctx, cluster.Query{Resource: secrets(), Namespace: namespace, Labels: labelList + "=true", View: cluster.Full})
	s := &Store{
		client: client, namespace: namespace, Forbidden: apierror.Is(err, apierror.Forbidden),
		lists: map[string][]Record{}, unreadable: map[string]*diag.Problem{}, written: map[string][sha256.Size]byte{},
	}
	if err != nil && !s.Forbidden {
		return nil, err
	}
	for _, live := range found {
		var l list
		err := json.Unmarshal(dataOf(live, listKey), &l)
		what := "cannot read the history in Secret " + namespace + "/" + live.Name
		switch {
		case l.Version > formatVersion:
			s.unreadable[live.Name] = newer(what, l.Version)
		case err != nil || l.Version < 1:
			s.unreadable[live.Name] = &diag.Problem{Code: diag.Inventory, Message: what + ": it is damaged", Hint: "Restore it, or delete it to start a new history."}
		default:
			s.lists[live.Name] = l.Releases
		}
	}
	return s, nil
}

func newer(what string, version int) *diag.Problem {
	message := fmt.Sprintf("%s: a newer Garboard wrote it, in format %d; this one reads up to %d", what, version, formatVersion)
	return &diag.Problem{Code: diag.Inventory, Message: message, Hint: "Upgrade Garboard."}
}

func dataOf(live *cluster.Live, key string) []byte {
	data, _ := base64.StdEncoding.DecodeString(object.String(live.Content, "data", key)) // The server encoded it.
	return data
}

func listName(addon string) string { return inventory.Name(addon) + ".history" }

// Check returns why an add-on's history cannot be read, or nil.
func (s *Store) Check(addon string) *diag.Problem { return s.unreadable[listName(addon)] }

// Records lists an add-on's releases, the oldest first.
func (s *Store) Records(addon string) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lists[listName(addon)])
}

// Find returns one release, or the zero value.
func (s *Store) Find(addon string, number int) Record {
	for _, r := range s.Records(addon) {
		if r.Number == number {
			return r
		}
	}
	return Record{}
}

// With returns an add-on's releases as the inventory's newest brings them up to date. If that is not kept, it has no Parts.
func (s *Store) With(addon string, newest inventory.Release) []Record {
	records := s.Records(addon)
	i := slices.IndexFunc(records, func(r Record) bool { return r.Number == newest.Number })
	switch {
	case newest.Number == 0 || newest.Action == inventory.Delete:
	case i >= 0:
		records[i].Release = newest
	default:
		records = append(records, Record{Release: newest})
		slices.SortFunc(records, func(a, b Record) int { return a.Number - b.Number })
	}
	return records
}

// LastDeployed returns the newest release before a number that was deployed and can be returned to, or the zero value.
func LastDeployed(records []Record, before int) Record {
	for _, r := range slices.Backward(records) {
		if r.Number < before && r.Outcome() == inventory.Deployed && r.Parts > 0 {
			return r
		}
	}
	return Record{}
}

// trimmed drops the oldest, but never the last one that was deployed, however many have failed since.
func trimmed(records []Record) []Record {
	good := LastDeployed(records, records[len(records)-1].Number+1).Number
	for len(records) > Kept {
		i := slices.IndexFunc(records, func(r Record) bool { return r.Number != good })
		records = slices.Delete(records, i, i+1)
	}
	return records
}
