package source

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// generators names the template functions that answer differently each time.
func generators() []string {
	return []string{
		"randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle",
		"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
		"genPrivateKey", "htpasswd", "bcrypt", "encryptAES", "now", "ago",
	}
}

// IsRandom reports whether a key of Rendered.Generated is that of a password or a key, and not of a time or a hash.
func IsRandom(key string) bool {
	name, _, _ := strings.Cut(key, "-")
	return !slices.Contains([]string{"htpasswd", "bcrypt", "encryptAES", "now", "ago"}, name)
}

// memory makes a chart's generators repeatable. A result is remembered under
// the template file, the way from it to the call, the arguments, and how often
// that same call has run in the file.
//
// Counting all calls as they run would be simpler. But a call that is skipped,
// once lookup finds its Secret, would then hand its password to the next.
type memory struct {
	ctx   context.Context
	funcs template.FuncMap // for the engine
	sprig template.FuncMap

	load    func() (map[string]string, error)
	loadErr error
	earlier map[string]string
	inUse   map[string]string

	includes []site
	frames   []frame // the template files that are running, innermost last
}

// frame is one run of a template file. A file that another includes for its
// checksum starts afresh, and so gets the values that it gets by itself.
type frame struct {
	file   string
	caller map[string]site // where each named template was last included
	calls  map[string]int
}

func newMemory(ctx context.Context, load func() (map[string]string, error)) *memory {
	m := &memory{ctx: ctx, load: load, sprig: sprig.TxtFuncMap()}
	m.funcs = template.FuncMap{
		enterFunc: func(file string) (string, error) {
			m.frames = append(m.frames, frame{file: file, caller: map[string]site{}, calls: map[string]int{}})
			return "", ctx.Err()
		},
		leaveFunc: func() string {
			m.frames = m.frames[:len(m.frames)-1]
			return ""
		},
		includeFunc: func(index int, name string) (string, error) {
			m.frames[len(m.frames)-1].caller[name] = m.includes[index]
			return name, ctx.Err()
		},
	}
	// These serve text that is given to tpl, whose calls have no site.
	for _, name := range generators() {
		m.funcs[name] = m.wrap(name, site{})
	}
	return m
}

// wrap keeps sprig's types, which are not exported, so that a remembered
// certificate can still sign another.
func (m *memory) wrap(name string, at site) any {
	generate := reflect.ValueOf(m.sprig[name])
	result := generate.Type().Out(0)
	signature := reflect.FuncOf(slices.Collect(generate.Type().Ins()), []reflect.Type{result, reflect.TypeFor[error]()}, false)
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		value := reflect.New(result)
		text, err := m.recall(m.key(name, at, args), generate, args)
		if err == nil {
			// The first run too gets what was stored, or a time would differ in its clock reading.
			err = json.Unmarshal([]byte(text), value.Interface())
		}
		return []reflect.Value{value.Elem(), reflect.ValueOf(&err).Elem()}
	}).Interface()
}

func (m *memory) key(name string, at site, args []reflect.Value) string {
	f := m.frames[len(m.frames)-1]
	parts := []any{f.file, name}
	for seen := map[site]bool{}; at != (site{}) && !seen[at]; at = f.caller[at.template] {
		seen[at] = true
		parts = append(parts, at.template, at.call, at.ordinal)
	}
	// A CA is an argument, so a new one renews all that it signed.
	for _, arg := range args {
		parts = append(parts, arg.Interface())
	}
	call, _ := json.Marshal(parts) // The generator itself refuses what is not plain data.
	f.calls[string(call)]++
	return fmt.Sprintf("%s-%.16x-%d", name, sha256.Sum256(call), f.calls[string(call)])
}

// recall returns a call's result as JSON.
func (m *memory) recall(key string, generate reflect.Value, args []reflect.Value) (string, error) {
	if text, ok := m.inUse[key]; ok {
		return text, nil
	}
	if m.inUse == nil {
		if m.inUse = map[string]string{}; m.load != nil {
			m.earlier, m.loadErr = m.load()
		}
	}
	if m.loadErr != nil {
		return "", m.loadErr
	}
	if err := m.ctx.Err(); err != nil {
		return "", err
	}
	text := m.earlier[key]
	if json.Unmarshal([]byte(text), reflect.New(generate.Type().Out(0)).Interface()) != nil || dueForRenewal(text) {
		results := generate.Call(args)
		if err, failed := reflect.TypeAssert[error](results[len(results)-1]); failed {
			return "", err
		}
		data, err := json.Marshal(results[0].Interface())
		if err != nil {
			return "", err
		}
		text = string(data)
	}
	m.inUse[key] = text
	return text, nil
}

// dueForRenewal is true in the last tenth of a certificate's life, so that its
// successor is in place before it expires.
func dueForRenewal(text string) bool {
	var pair struct{ Cert string }
	if json.Unmarshal([]byte(text), &pair) != nil {
		return false // It is not a certificate.
	}
	block, _ := pem.Decode([]byte(pair.Cert))
	if block == nil {
		return true
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	return err != nil || time.Until(certificate.NotAfter) <= certificate.NotAfter.Sub(certificate.NotBefore)/10
}
