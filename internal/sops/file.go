// Package sops decrypts the files that SOPS has encrypted, in memory.
//
// No error quotes a file's content, or what the library says about it.
package sops

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	library "github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/stores/dotenv"
	"github.com/getsops/sops/v3/stores/ini"
	"github.com/getsops/sops/v3/stores/json"
	"github.com/getsops/sops/v3/stores/yaml"
	kubeyaml "sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
)

// Plain is a file's content without encryption.
type Plain struct {
	Data []byte
	// Salt is known only to those who can decrypt the file. It is empty if nothing was encrypted.
	Salt string
}

type store interface {
	library.EncryptedFileLoader
	library.PlainFileEmitter
}

// The format is told by where the checksum stands, since the key of a ConfigMap and standard input have no extension.
var (
	jsonMAC   = regexp.MustCompile(`^\s*\{(?s:.*)"sops"\s*:\s*\{(?s:.*)"mac"\s*:\s*"ENC\[`)
	yamlMAC   = regexp.MustCompile(`(?m)^sops:.*\n(?:(?:[ \t#].*)?\n)*?[ \t]+mac: *["']?(ENC\[\S+)`)
	envMAC    = regexp.MustCompile(`(?m)^sops_mac=ENC\[`)
	iniMAC    = regexp.MustCompile(`(?m)^\[sops\]\n(?:.*\n)*?mac *= *ENC\[`)
	separator = regexp.MustCompile(`(?m)^---(?:[ \t].*)?\n`)
)

// Decrypt returns data as it is unless SOPS has encrypted it. Each encrypted text and number goes
// through secret, which returns the one to use. The error is a *diag.Problem.
func (k *Keys) Decrypt(ctx context.Context, name string, data []byte, secret func(string) string) (Plain, error) {
	// In UTF-16, each of these letters stands beside a NUL.
	if !bytes.Contains(data, []byte("ENC[")) && !bytes.Contains(data, []byte("E\x00N\x00C\x00[")) {
		return Plain{Data: data}, nil
	}
	text, problems := manifest.DecodeText(name, data)
	if len(problems) > 0 {
		return Plain{Data: data}, nil // Its reader reports that, or takes it as bytes.
	}
	var out []byte
	var salts []byte
	line := 1
	for _, p := range partsOf(text) {
		plain := Plain{Data: []byte(p.text)}
		if p.store != nil && !staysEncrypted(p.text) {
			var problem *diag.Problem
			plain, problem = k.open(ctx, name, p, secret)
			if problem != nil {
				return Plain{}, new(problem.Within(diag.Position{File: name, Line: line}, ""))
			}
		}
		out = append(append(out, p.separator...), plain.Data...)
		salts = append(salts, plain.Salt...)
		line += strings.Count(p.separator+p.text, "\n")
	}
	if len(salts) == 0 {
		return Plain{Data: data}, nil
	}
	return Plain{Data: out, Salt: string(salts)}, nil
}

// part is what SOPS has encrypted in one go, or has no store if it is not encrypted.
type part struct {
	separator, text string
	store           store
}

// partsOf tells apart the files that were joined into one stream of YAML. The documents of one file have the same checksum.
func partsOf(text string) (parts []part) {
	stores := config.NewStoresConfig()
	switch {
	case jsonMAC.MatchString(text):
		return []part{{text: text, store: json.NewStore(&stores.JSON)}}
	case envMAC.MatchString(text):
		return []part{{text: text, store: dotenv.NewStore(&stores.Dotenv)}}
	case iniMAC.MatchString(text):
		return []part{{text: text, store: ini.NewStore(&stores.INI)}}
	}
	separators := append([]string{""}, separator.FindAllString(text, -1)...)
	var lastMAC string
	for i, document := range separator.Split(text, -1) {
		next := part{separator: separators[i], text: document}
		var mac string
		if found := yamlMAC.FindStringSubmatch(document); found != nil {
			mac, next.store = found[1], yaml.NewStore(&stores.YAML)
		}
		if mac != "" && mac == lastMAC {
			parts[len(parts)-1].text += next.separator + next.text
		} else {
			parts = append(parts, next)
		}
		lastMAC = mac
	}
	return parts
}

// staysEncrypted recognises an object that something in the cluster decrypts.
func staysEncrypted(text string) bool {
	var content map[string]any
	return kubeyaml.Unmarshal([]byte(text), &content) == nil && manifest.MayHoldCiphertext(content)
}

func damaged() *diag.Problem {
	return &diag.Problem{Message: "this is encrypted with SOPS, but damaged", Hint: "Restore it. `sops decrypt` may say more."}
}

func (k *Keys) open(ctx context.Context, name string, p part, secret func(string) string) (_ Plain, problem *diag.Problem) {
	// The library panics on some malformed files, and its panic may quote them.
	defer func() {
		if recover() != nil {
			problem = damaged()
		}
	}()
	if tooLarge := manifest.CheckLimits(name, []byte(p.text)); len(tooLarge) > 0 {
		return Plain{}, &tooLarge[0]
	}
	tree, err := p.store.LoadEncryptedFile([]byte(p.text))
	if err != nil || tree.Metadata.MasterKeyCount() == 0 {
		return Plain{}, damaged()
	}
	key, problem := k.dataKey(ctx, tree.Metadata)
	if problem != nil {
		return Plain{}, problem
	}
	if !isIntact(tree, key) {
		return Plain{}, &diag.Problem{
			Message: "this is encrypted with SOPS, and was changed without it, so its checksum is wrong",
			Hint:    "Restore it. If the change is meant, open it with `sops edit --ignore-mac` and save it.",
		}
	}
	// The checksum needs the true values, so those to use take a second reading. It is known to work.
	tree, _ = p.store.LoadEncryptedFile([]byte(p.text))
	_, _ = tree.Decrypt(key, concealing{aes.NewCipher(), secret, has(tree, "apiVersion", "kind", "metadata")})
	if _, isJSON := p.store.(*json.Store); isJSON && isWrapped(name, tree) {
		p.store = json.NewBinaryStore(&config.JSONBinaryStoreConfig{})
	}
	data, err := p.store.EmitPlainFile(tree.Branches)
	if err != nil {
		return Plain{}, damaged()
	}
	return Plain{Data: data, Salt: fmt.Sprintf("%x", sha256.Sum256(append([]byte("garboard salt "), key...)))}, nil
}

func isIntact(tree library.Tree, key []byte) bool {
	cipher := aes.NewCipher()
	computed, err := tree.Decrypt(key, cipher)
	if err != nil {
		return false
	}
	stored, err := cipher.Decrypt(tree.Metadata.MessageAuthenticationCode, key, tree.Metadata.LastModified.Format(time.RFC3339))
	return err == nil && stored == computed
}

func has(tree library.Tree, keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		return !slices.ContainsFunc(tree.Branches[0], func(item library.TreeItem) bool { return item.Key == key })
	})
}

// isWrapped recognises a file of any other format, which SOPS encrypts whole and stores in JSON.
func isWrapped(name string, tree library.Tree) bool {
	if len(tree.Branches[0]) != 1 || !has(tree, "data") || filepath.Ext(name) == ".json" {
		return false
	}
	_, isText := tree.Branches[0][0].Value.(string)
	return isText
}

// concealing passes what it decrypts through secret. It leaves booleans, and what says which object a manifest is.
type concealing struct {
	aes.Cipher
	secret     func(string) string
	isManifest bool
}

func (c concealing) Decrypt(ciphertext string, key []byte, path string) (any, error) {
	value, err := c.Cipher.Decrypt(ciphertext, key, path)
	if value == "" || c.isManifest && slices.Contains([]string{"apiVersion:", "kind:", "type:", "metadata:name:", "metadata:namespace:"}, path) {
		return value, err
	}
	switch value := value.(type) {
	case string:
		return c.secret(value), nil
	case []byte:
		return c.secret(string(value)), nil
	case time.Time:
		return c.secret(value.Format(time.RFC3339Nano)), nil
	case int:
		// A stand-in may be out of range, and is then the nearest number that is not.
		other, _ := strconv.Atoi(c.secret(strconv.Itoa(value)))
		return other, nil
	case float64:
		other, _ := strconv.ParseFloat(c.secret(strconv.FormatFloat(value, 'f', -1, 64)), 64)
		return other, nil
	}
	return value, err
}
