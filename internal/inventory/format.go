package inventory

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/object"
)

const (
	// formatVersion rises whenever an older release could misread a record.
	formatVersion = 1

	entriesKey    = "objects.jsonl"
	compressedKey = entriesKey + ".gz"

	// Small records stay readable with kubectl.
	compressAbove = 256 << 10
	// A ConfigMap holds 1 MiB.
	maxStored   = 1000 << 10
	maxExpanded = 64 << 20
	// proofSize is the most that a UID, a digest and a fingerprint add to an entry once it is compressed.
	proofSize = 60
)

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns the name of an add-on's ConfigMap.
func Name(addon string) string {
	safe := strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(addon), "-"), "-")
	if safe != addon {
		sum := sha256.Sum256([]byte(addon))
		safe = strings.TrimPrefix(fmt.Sprintf("%s.%x", safe, sum[:4]), ".")
	}
	return "garboard." + safe
}

func sorted(entries map[object.ID]Entry) []Entry {
	return slices.SortedFunc(maps.Values(entries), func(a, b Entry) int { return a.Compare(b.ID) })
}

func (r record) encode() (map[string]any, error) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	// Room is kept for the objects still to be made. A record that outgrew its ConfigMap then could never be finished.
	room := maxStored
	for _, entry := range sorted(r.entries) {
		if entry.Digest == "" {
			room -= proofSize
		}
		if err := encoder.Encode(entry); err != nil {
			return nil, err
		}
	}
	data := map[string]any{"version": strconv.Itoa(formatVersion), "addon": r.addon}
	texts := r.writer.encode()
	if r.release != (Release{}) {
		texts["release"] = asJSON(r.release)
	}
	if r.lock != (Lock{}) {
		texts["lock"] = asJSON(r.lock)
	}
	for key, text := range texts {
		data[key] = text
		room -= len(text)
	}
	content := map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "data": data,
		"metadata": map[string]any{"name": Name(r.addon), "labels": map[string]any{object.LabelInventory: "true"}},
	}
	if lines.Len() <= compressAbove {
		data[entriesKey] = lines.String()
		return content, nil
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = lines.WriteTo(zipper) // Writing to memory cannot fail.
	_ = zipper.Close()
	if packed.Len() > room {
		return nil, fmt.Errorf("its %d objects do not fit in a ConfigMap", len(r.entries))
	}
	content["binaryData"] = map[string]any{compressedKey: base64.StdEncoding.EncodeToString(packed.Bytes())}
	return content, nil
}

func asJSON[T Release | Lock](value T) string {
	encoded, _ := json.Marshal(value) // It is plain data.
	return string(encoded)
}

var errNewer = errors.New("a newer Garboard wrote it")

func decode(content map[string]any) (record, error) {
	data := object.Map(content, "data")
	text := func(key string) string { return object.String(data, key) }
	r := record{addon: text("addon"), writer: decodeWriter(text), entries: map[object.ID]Entry{}}
	switch version, err := strconv.Atoi(object.String(data, "version")); {
	case err != nil || version < 1 || r.addon == "":
		return r, errors.New("it names no format version or add-on")
	case version > formatVersion:
		return r, fmt.Errorf("%w, in format %d; this one reads up to %d", errNewer, version, formatVersion)
	}
	if text("release") != "" && json.Unmarshal([]byte(text("release")), &r.release) != nil {
		return r, errors.New("its key release is damaged")
	}
	_ = json.Unmarshal([]byte(text("lock")), &r.lock) // One that cannot be read holds no one up.

	var lines io.Reader = strings.NewReader(object.String(data, entriesKey))
	if packed := object.String(content, "binaryData", compressedKey); packed != "" {
		unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
		if err != nil {
			return r, fmt.Errorf("%s: %w", compressedKey, err)
		}
		lines = http.MaxBytesReader(nil, unzipper, maxExpanded)
	} else if !object.Has(data, entriesKey) {
		return r, errors.New("it has no " + entriesKey)
	}
	for decoder, n := json.NewDecoder(lines), 1; ; n++ {
		var entry Entry
		err := decoder.Decode(&entry)
		if errors.Is(err, io.EOF) {
			return r, nil
		}
		if err != nil || entry.Kind == "" || entry.Name == "" || strings.ContainsAny(entry.Name+entry.Namespace, "/%") {
			return r, fmt.Errorf("entry %d of %s is damaged", n, entriesKey)
		}
		r.entries[entry.ID] = entry
	}
}

// ObjectsIn lists the objects in the content of an inventory's ConfigMap. One that cannot be read has none.
func ObjectsIn(content map[string]any) []object.ID {
	r, _ := decode(content)
	return slices.Collect(maps.Keys(r.entries))
}

// MemoryID is the Secret that keeps what an add-on's chart has generated.
func MemoryID(namespace, addon string) object.ID {
	return object.Secret.ID(namespace, Name(addon)+".generated")
}
