package revision

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/internal/source"
)

const (
	gzipSuffix = ".gz"
	// maxSource bounds the files of one ConfigMap or Secret once they are expanded, and maxSources those of a whole set.
	maxSource  = 32 << 20
	maxSources = 200 << 20
)

var errTooLarge = fmt.Errorf("expands the source to more than %d MiB", maxSource>>20)

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

// expand returns the files that keys stand for. A revision holds them expanded, so that to compress the same text again is no change.
func expand(keys map[string][]byte) (map[string][]byte, error) {
	files := map[string][]byte{}
	room := maxSource
	names := slices.Sorted(maps.Keys(keys))
	// A kustomization comes first, since it decides about the other keys.
	lead := slices.IndexFunc(names, func(key string) bool { return source.StandsForFolder(strings.TrimSuffix(key, gzipSuffix)) })
	if lead >= 0 {
		names[0], names[lead] = names[lead], names[0]
	}
	var kustomization []byte
	for i, key := range names {
		name, data := key, keys[key]
		// A generator may take a compressed file as it is.
		wanted := kustomization == nil || (strings.HasSuffix(key, gzipSuffix) && !bytes.Contains(kustomization, []byte(key)))
		if wanted {
			var err error
			name, data, err = expandKey(key, data, room)
			if err != nil {
				return nil, fmt.Errorf("the key %s %w", key, err)
			}
		}
		if _, taken := files[name]; taken {
			return nil, fmt.Errorf("two keys stand for the file %s, of which one is gzipped", name)
		}
		if i == 0 && lead >= 0 {
			kustomization = data
		}
		files[name] = data
		room -= len(data)
	}
	return files, nil
}

func expandKey(key string, data []byte, room int) (name string, _ []byte, _ error) {
	name, marked := strings.CutSuffix(key, gzipSuffix)
	switch {
	case marked && bytes.HasPrefix(data, []byte("H4sI")):
		return "", nil, errors.New("holds gzip data that is still in base64; put it under a ConfigMap's binaryData or a Secret's data, and encode it only once")
	case strings.HasSuffix(key, chartSuffix) || !isGzip(data):
		return key, data, nil
	case len(validation.IsConfigMapKey(name)) > 0:
		name = key
	}
	var text []byte
	unzipper, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(unzipper, int64(room)+1))
	}
	switch {
	case isTar(text):
		return strings.TrimSuffix(name, ".tar") + chartSuffix, data, nil
	case err != nil:
		return "", nil, errors.New("is gzipped, but damaged or cut off")
	case len(text) > room:
		return "", nil, errTooLarge
	case isGzip(text) && !strings.HasSuffix(name, chartSuffix):
		return "", nil, errors.New("is gzipped twice")
	}
	return name, text, nil
}

func isTar(data []byte) bool {
	const magicAt = 257
	magic := data[min(magicAt, len(data)):]
	return bytes.HasPrefix(magic, []byte("ustar\x00")) || bytes.HasPrefix(magic, []byte("ustar  \x00"))
}

func sizeOf(files map[string][]byte) (size int) {
	for _, data := range files {
		size += len(data)
	}
	return size
}
