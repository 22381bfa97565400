package facts

import (
	"fmt"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/diag"
)

const (
	clusterScope = "cluster"
	varsScope    = "vars"

	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

	maxFaults = 100
	// maxNesting bounds the braces within a default, each pair of which costs another look at the text.
	maxNesting = 20
)

// reference is ${scope.name:conversion:-fallback}, where the last two are optional.
type reference struct {
	scope, name, conversion string
	fallback                string
	hasFallback             bool
}

// String leaves out the fallback, which is a value.
func (r reference) String() string {
	if r.conversion == "" {
		return "${" + r.scope + "." + r.name + "}"
	}
	return "${" + r.scope + "." + r.name + ":" + r.conversion + "}"
}

// HasReference reports whether expanding text could change it.
func HasReference(text string) bool { return nextReference(text) >= 0 }

// nextReference returns the index of the first "${cluster." or "${vars.", or -1.
func nextReference(text string) int {
	for from := 0; ; {
		i := strings.Index(text[from:], "${")
		if i < 0 {
			return -1
		}
		from += i + len("${")
		if strings.HasPrefix(text[from:], clusterScope+".") || strings.HasPrefix(text[from:], varsScope+".") {
			return from - len("${")
		}
	}
}

// cutReference reads the reference that text starts with. If it is malformed,
// only the scope is of use.
func cutReference(text string) (ref reference, rest string, ok bool) {
	ref.scope, text, _ = strings.Cut(text[len("${"):], ".")
	rest = strings.TrimLeft(text, nameCharacters)
	// A fact may pick an entry of a variable, as in ${vars.sizes.${cluster.name}}.
	if inner, picks := strings.CutPrefix(rest, "${"+clusterScope+"."); picks && ref.scope == varsScope && strings.HasSuffix(text[:len(text)-len(rest)], ".") {
		if after, closed := strings.CutPrefix(inner[closingBrace(inner):], "}"); closed {
			rest = strings.TrimLeft(after, nameCharacters)
		}
	}
	ref.name = text[:len(text)-len(rest)]
	for _, conversion := range []string{"int", "bool"} {
		if after, found := strings.CutPrefix(rest, ":"+conversion); found {
			ref.conversion, rest = conversion, after
			break
		}
	}
	rest, ref.hasFallback = strings.CutPrefix(rest, ":-")
	if ref.hasFallback {
		end := closingBrace(rest)
		ref.fallback, rest = rest[:end], rest[end:]
	}
	rest, ok = strings.CutPrefix(rest, "}")
	// ${vars.n:-3:int} would otherwise give the text "3:int".
	misplaced := strings.HasSuffix(ref.fallback, ":int") || strings.HasSuffix(ref.fallback, ":bool")
	return ref, rest, ok && ref.name != "" && !misplaced
}

// closingBrace returns the index of the first } that closes nothing in text, or else its length.
func closingBrace(text string) int {
	depth := 0
	for i := 0; i < len(text) && depth <= maxNesting; i++ {
		switch {
		case text[i] == '{':
			depth++
		case text[i] == '}' && depth == 0:
			return i
		case text[i] == '}':
			depth--
		}
	}
	return len(text)
}

// Expand replaces the references in text. The result is text even if the
// reference has :int or :bool. The error is the first one met: a *diag.Problem, or
// whatever else a lookup returned.
func (v Values) Expand(text string) (string, error) {
	result, err := v.Evaluate(text)
	if err != nil {
		return "", err
	}
	expanded, isText := Text(result)
	if !isText {
		ref, _, _ := cutReference(text)
		return "", notText(ref)
	}
	return expanded, nil
}

// Evaluate is Expand, but a text that is one reference may give an int64, a bool, a list or a map.
func (v Values) Evaluate(text string) (any, error) {
	result, faults := v.expand(text, asItIs)
	if len(faults) > 0 {
		return nil, faults[0]
	}
	return result, nil
}

func asItIs(text string) (string, error) { return text, nil }

// expand passes the text between references through literal. What it has put in is never scanned again.
func (v Values) expand(text string, literal func(string) (string, error)) (any, []error) {
	var out strings.Builder
	var faults []error
	write := func(part string, err error) {
		out.WriteString(part)
		if err != nil {
			faults = append(faults, err)
		}
	}
	rest := text
	for i := nextReference(rest); i >= 0 && len(faults) < maxFaults; i = nextReference(rest) {
		if i > 0 && rest[i-1] == '$' {
			write(literal(rest[:i-1]))
			out.WriteString("${")
			rest = rest[i+len("${"):]
			continue
		}
		write(literal(rest[:i]))
		ref, after, ok := cutReference(rest[i:])
		whole := after == "" && len(rest[i:]) == len(text)
		rest = after
		if !ok {
			write("", malformed(ref.scope))
			continue
		}
		value, err := v.lookup(ref)
		if err == nil && whole {
			return convert(ref, value)
		}
		if err != nil {
			write("", err)
		} else {
			write(within(ref, value))
		}
	}
	write(literal(rest))
	return out.String(), faults
}

// lookup takes the fallback for what is undefined or empty, as a shell does, but not for what may still come.
func (v Values) lookup(ref reference) (value any, err error) {
	if HasReference(ref.name) {
		ref.name, err = v.Expand(ref.name)
	}
	var absent bool
	switch {
	case err != nil:
		absent = diag.From(err).Code == diag.Unknown
	case ref.scope == clusterScope:
		ask := Required
		if ref.hasFallback {
			ask = IfAny
		}
		value, err = v.Cluster(ref.name, ask)
		absent = (err == nil && value == nil) || (err != nil && diag.From(err).Code == diag.Unknown)
	default:
		value, err = v.Var(ref.name)
		absent = IsUndefined(err, ref.name)
	}
	if ref.hasFallback && (absent || err == nil && value == "") {
		return v.Evaluate(ref.fallback)
	}
	return value, err
}

// within returns a value for a longer string.
func within(ref reference, value any) (string, error) {
	text, isText := Text(value)
	switch {
	case !isText:
		return "", notText(ref)
	case ref.conversion != "":
		return "", &diag.Problem{Message: ref.String() + " is not the whole value", Hint: fmt.Sprintf("Remove :%s to put it into a longer string.", ref.conversion)}
	}
	return text, nil
}

func convert(ref reference, value any) (any, []error) {
	text, isText := Text(value)
	switch {
	case ref.conversion == "" && !isText:
		return value, nil
	case ref.conversion == "":
		return text, nil
	case ref.conversion == "int":
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, []error{&diag.Problem{Message: ref.String() + " is not a whole number", Hint: "Give it a decimal integer, or remove :int."}}
		}
		return n, nil
	}
	if isTrue := strings.EqualFold(text, "true"); isTrue || strings.EqualFold(text, "false") {
		return isTrue, nil
	}
	return nil, []error{&diag.Problem{Message: ref.String() + " is not a boolean", Hint: "Give it true or false, or remove :bool."}}
}

func notText(ref reference) error {
	return &diag.Problem{Message: ref.String() + " is a list or a map, where text is needed", Hint: "Name one of its entries, as in ${vars.NAME.KEY}."}
}

func malformed(scope string) error {
	return &diag.Problem{Message: fmt.Sprintf("a ${%s.NAME} reference is malformed", scope),
		Hint: "Use letters, digits, _, -, . and / in the name, then :int, :bool or nothing, then :-DEFAULT or nothing, then }. " +
			fmt.Sprintf("To keep the text as it is, write $${%s.NAME}.", scope)}
}
