package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"

	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/render/gotemplate"
)

// generators makes a chart's generators repeatable. It tells each call by the template
// file, the way from it to the call, the arguments, and how often that same call
// has run in the file. Which value a call gets is for recall to say.
type generators struct {
	ctx   context.Context
	funcs template.FuncMap // for the engine
	sprig template.FuncMap

	budget    gotemplate.Budget
	recall    generated.Recall
	recallErr error
	// decoys is Env.Decoys.
	decoys bool
	// made is told of each value, once.
	made  func(generated.Value)
	byKey map[string]string
	slots map[string]int

	includes map[int]site
	frames   []*frame // the template files that are running, innermost last
}

// frame is one run of a template file. A file that another includes for its
// checksum starts afresh, and so gets the values that it gets by itself.
type frame struct {
	file   string
	caller map[string]site // where each named template was last included
	calls  map[string]int
	// items holds the current item of each range that is running, innermost last. It is nil before the first turn.
	items []*generated.Item
}

func newGenerators(ctx context.Context, recall generated.Recall, made func(generated.Value)) *generators {
	g := &generators{ctx: ctx, recall: recall, made: made, includes: map[int]site{}, sprig: sprig.TxtFuncMap(), byKey: map[string]string{}, slots: map[string]int{}}
	g.funcs = template.FuncMap{
		enterFunc: func(file string) (string, error) {
			g.frames = append(g.frames, &frame{file: file, caller: map[string]site{}, calls: map[string]int{}})
			return "", ctx.Err()
		},
		leaveFunc: func() string {
			g.frames = g.frames[:len(g.frames)-1]
			return ""
		},
		includeFunc: func(index int, name string) (string, error) {
			g.frame().caller[name] = g.includes[index]
			return name, g.budget.Step(ctx, 1)
		},
		rangeFunc: func() string {
			f := g.frame()
			f.items = append(f.items, nil)
			return ""
		},
		itemFunc: func(key, value any) (string, error) {
			f := g.frame()
			f.items[len(f.items)-1] = &generated.Item{Key: key, Value: value}
			return "", g.budget.Step(ctx, 1)
		},
		rangeEndFunc: func() string {
			f := g.frame()
			f.items = f.items[:len(f.items)-1]
			return ""
		},
	}
	maps.Copy(g.funcs, g.budget.Funcs(ctx))
	// These serve text that is given to tpl, whose calls have no site.
	for _, name := range generated.Functions() {
		g.funcs[name] = g.wrap(name, site{})
	}
	g.watchDates()
	return g
}

// serve makes the functions that a template calls.
func (g *generators) serve(t *instrumented) {
	maps.Copy(g.includes, t.includes)
	for number, call := range t.calls {
		g.funcs[ownName(call.function, number)] = g.wrap(call.function, call.at)
	}
}

func (g *generators) frame() *frame { return g.frames[len(g.frames)-1] }

// wrap keeps sprig's types, which are not exported, so that a remembered
// certificate can still sign another.
func (g *generators) wrap(name string, at site) any {
	generate := reflect.ValueOf(g.sprig[name])
	result := generate.Type().Out(0)
	signature := reflect.FuncOf(slices.Collect(generate.Type().Ins()), []reflect.Type{result, reflect.TypeFor[error]()}, false)
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		value := reflect.New(result)
		text, err := g.result(g.frame().call(name, at, args), name, args)
		if err == nil {
			// The first run too gets what was stored, or a time would differ in its clock reading.
			err = json.Unmarshal([]byte(text), value.Interface())
		}
		return []reflect.Value{value.Elem(), reflect.ValueOf(&err).Elem()}
	}).Interface()
}

func (f *frame) call(name string, at site, args []reflect.Value) generated.Call {
	opaque := at == site{}
	way := []any{f.file, name}
	for seen := map[site]bool{}; at != (site{}) && !seen[at]; at = f.caller[at.template] {
		seen[at] = true
		way = append(way, at.template, at.call, at.ordinal)
	}
	// A CA is an argument, so a new one renews all that it signed.
	var arguments []any
	for _, arg := range args {
		arguments = append(arguments, arg.Interface())
	}
	var items []generated.Item
	for _, item := range f.items {
		if item != nil {
			items = append(items, *item)
		}
	}
	return generated.Call{
		Key:    f.count(name, slices.Concat(way, arguments)),
		Slot:   f.count("slot", way),
		Args:   generated.Digest(arguments),
		Opaque: opaque,
	}.For(items)
}

// count makes a key that is new in the frame. Values are stored under such keys, so their form is fixed.
func (f *frame) count(prefix string, parts []any) string {
	encoded, _ := json.Marshal(parts) // The generator itself refuses what is not plain data.
	key := fmt.Sprintf("%s-%.16x", prefix, sha256.Sum256(encoded))
	f.calls[key]++
	return fmt.Sprintf("%s-%d", key, f.calls[key])
}

// result returns a call's result as JSON.
func (g *generators) result(call generated.Call, name string, args []reflect.Value) (string, error) {
	if text, ok := g.byKey[call.Key]; ok {
		return text, nil
	}
	// A file that runs twice may do so with other arguments.
	g.slots[call.Slot]++
	call.Slot += fmt.Sprintf("-%d", g.slots[call.Slot])

	var text string
	if g.recall != nil {
		text, g.recallErr = g.recall(call)
	}
	if err := cmp.Or(g.recallErr, g.ctx.Err()); err != nil {
		return "", err
	}
	if json.Unmarshal([]byte(text), reflect.New(reflect.TypeOf(g.sprig[name]).Out(0)).Interface()) != nil || dueForRenewal(text) {
		results, err := g.generate(name, args)
		if err != nil {
			return "", err
		}
		if err, failed := reflect.TypeAssert[error](results[len(results)-1]); failed {
			return "", err
		}
		data, err := json.Marshal(results[0].Interface())
		if err != nil {
			return "", err
		}
		text = string(data)
	}
	g.byKey[call.Key] = text
	g.made(generated.Value{Call: call, JSON: text})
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
