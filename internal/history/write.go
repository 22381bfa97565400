package history

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

const (
	// partSize leaves room for metadata in a Secret's 1 MiB.
	partSize = 960 << 10
	// mostLookups keeps the list small, since every run reads it.
	mostLookups = 16
)

func partName(addon string, number, part int) string {
	return fmt.Sprintf("%s.release-%d.%d", inventory.Name(addon), number, part)
}

// contentLabel stands for an add-on, whose name may not be valid in a label.
func contentLabel(addon string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(addon))) }

// Keep stores a release. Previous is the one before it as it ended, or the zero value.
func (s *Store) Keep(ctx context.Context, addon string, record Record, content Content, previous inventory.Release) error {
	var checking parallel.Group
	var err error
	listed := s.Records(addon)
	record.HasRuns = len(content.Runs) > 0
	record.Lookups = record.Lookups[:min(len(record.Lookups), mostLookups)]
	if len(listed) == 0 {
		checking.Go(func() { err = s.checkMayDelete(ctx, addon) })
	}
	packed := content.encode()
	checking.Wait()
	for part := range slices.Chunk(packed, partSize) {
		record.Parts++
		if err == nil {
			err = s.writePart(ctx, addon, partName(addon, record.Number, record.Parts), part)
		}
	}
	if err != nil {
		return err
	}
	earlier := slices.DeleteFunc(s.With(addon, previous), func(r Record) bool { return r.Number == record.Number || r.Parts == 0 })
	rewritten := slices.ContainsFunc(listed, func(r Record) bool { return r.Number == record.Number && r.Parts > 0 })
	records := trimmed(append(earlier, record))
	if err := s.writeList(ctx, addon, records); err != nil {
		return err
	}
	// A gap in the numbers may be a release whose run was killed before it was listed.
	if !rewritten && len(records) == record.Number {
		return nil
	}
	// What a lost list had named stays for its time, since that list may be restored.
	return s.sweep(ctx, addon, records, func(number int) bool {
		return number <= record.Number-Kept || slices.ContainsFunc(listed, func(r Record) bool { return r.Number == number })
	})
}

// checkMayDelete asks once for all add-ons. An identity that could never remove copies of Secrets must not start making them.
func (s *Store) checkMayDelete(ctx context.Context, addon string) error {
	s.checking.Lock()
	defer s.checking.Unlock()
	if s.mayDelete {
		return nil
	}
	nothing := &cluster.Live{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: partName(addon, 0, 0), UID: "none"}}
	err := s.client.Delete(ctx, secrets(), nothing, metav1.DeletePropagationBackground)
	s.mayDelete = err == nil
	return err
}

// Note stores how a release has ended.
func (s *Store) Note(ctx context.Context, addon string, r inventory.Release) error {
	stored := s.Find(addon, r.Number)
	if stored.Parts == 0 || (stored.Outcome() == r.Outcome() && stored.Failure == r.Failure) {
		return nil
	}
	return s.writeList(ctx, addon, s.With(addon, r))
}

// Remove deletes an add-on's history.
func (s *Store) Remove(ctx context.Context, addon string) error {
	if s.Forbidden {
		return nil
	}
	if err := s.sweep(ctx, addon, nil, func(int) bool { return true }); err != nil {
		return err
	}
	live, err := s.client.Get(ctx, secrets(), object.Secret.ID(s.namespace, listName(addon)), cluster.Metadata)
	if err != nil || live == nil || live.Labels[labelList] == "" {
		return err
	}
	return s.client.Delete(ctx, secrets(), live, metav1.DeletePropagationBackground)
}

// sweep deletes the content of the releases that are due, unless these records need it.
func (s *Store) sweep(ctx context.Context, addon string, records []Record, due func(number int) bool) error {
	found, err := s.client.List(ctx, cluster.Query{Resource: secrets(), Namespace: s.namespace, Labels: labelContent + "=" + contentLabel(addon)})
	kept := map[string]bool{}
	for _, r := range records {
		for part := range r.Parts {
			kept[partName(addon, r.Number, part+1)] = true
		}
	}
	for _, live := range found {
		var number, part int
		_, unlike := fmt.Sscanf(live.Name, inventory.Name(addon)+".release-%d.%d", &number, &part)
		// Under any other name it is someone's copy.
		if unlike == nil && live.Name == partName(addon, number, part) && !kept[live.Name] && due(number) {
			err = cmp.Or(err, s.client.Delete(ctx, secrets(), live, metav1.DeletePropagationBackground))
		}
	}
	return err
}

// writePart skips what an earlier attempt has written, so that each attempt over a bad link comes further.
func (s *Store) writePart(ctx context.Context, addon, name string, part []byte) error {
	sum := sha256.Sum256(part)
	s.mu.Lock()
	done := s.written[name] == sum
	delete(s.written, name)
	s.mu.Unlock()
	if !done {
		if err := s.write(ctx, name, typeContent, map[string]any{labelContent: contentLabel(addon)}, contentKey, part); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[name] = sum
	return nil
}

func (s *Store) writeList(ctx context.Context, addon string, records []Record) error {
	data, _ := json.Marshal(list{formatVersion, addon, records}) // It is plain data.
	err := s.write(ctx, listName(addon), typeList, map[string]any{labelList: "true"}, listKey, data)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lists[listName(addon)] = records
	}
	return err
}

// write cannot overwrite someone else's Secret of that name, since a type never changes.
func (s *Store) write(ctx context.Context, name, secretType string, labels map[string]any, key string, data []byte) error {
	_, err := s.client.Apply(ctx, cluster.Write{
		Resource: secrets(), ID: object.Secret.ID(s.namespace, name), Manager: manager, Force: true,
		Body: map[string]any{
			"apiVersion": "v1", "kind": "Secret", "type": secretType,
			"metadata": map[string]any{"name": name, "labels": labels}, "data": map[string]any{key: data},
		},
	})
	return err
}

// Content reads a release. If it cannot be had, the error is a *diag.Problem.
func (s *Store) Content(ctx context.Context, addon string, r Record) (Content, error) {
	what := fmt.Sprintf("cannot read release %d of add-on %s", r.Number, addon)
	var packed []byte
	for part := range r.Parts {
		id := object.Secret.ID(s.namespace, partName(addon, r.Number, part+1))
		live, err := s.client.Get(ctx, secrets(), id, cluster.Full)
		if err != nil {
			return Content{}, err
		}
		if live == nil {
			return Content{}, &diag.Problem{Code: diag.Inventory, Message: what + ": " + id.String() + " does not exist", Hint: "Restore it."}
		}
		packed = append(packed, dataOf(live, contentKey)...)
	}
	content, err := decode(packed)
	switch {
	case content.Version > formatVersion:
		return Content{}, newer(what, content.Version)
	case err != nil || content.Version < 1:
		return Content{}, &diag.Problem{Code: diag.Inventory, Message: what + ": its Secrets are damaged", Hint: "Restore them."}
	}
	return content, nil
}
