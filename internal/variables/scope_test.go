package variables_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/variables"
)

func level(t testing.TB, text string) variables.Level {
	t.Helper()
	var e v1alpha1.Environment
	if err := yaml.UnmarshalStrict([]byte(text), &e); err != nil {
		t.Fatal(err)
	}
	return variables.Level{Stated: e.Vars, Files: e.VarsFiles, From: e.VarsFrom}
}

// scope has a list, an environment that a label picks, and an add-on. A secret text comes out in brackets.
func scope(t testing.TB, list, environment, own string, files map[string]string) *variables.Scope {
	t.Helper()
	return &variables.Scope{
		Shared: variables.Shared{
			Lists: []variables.Level{level(t, list)}, Environment: "${cluster.labels.env}",
			Environments: map[string][]variables.Level{"prod": {level(t, environment)}, "edge": {level(t, "vars: {only: edge}")}},
		},
		Own: level(t, own), Given: map[string]string{"flag": "given", "m.port": "9"}, Public: []string{"open"},
		Fact: variables.Stated(map[string]string{"name": "c1", "labels.env": "prod"}, true),
		Read: func(path string) ([]byte, error) {
			if text, ok := files[path]; ok {
				return []byte(text), nil
			}
			return nil, &diag.Problem{Pos: diag.Position{File: path}, Code: diag.NoSuchFile, Message: "no such file"}
		},
		Live: func(from v1alpha1.VarFrom) (variables.Found, error) {
			return variables.Found{Text: from.Object, Secret: from.Kind == "Secret", Absent: from.Name == "absent"}, nil
		},
		Decrypt: func(path string, _ []byte) ([]byte, error) { return []byte(files[path+".plain"]), nil },
		Secret:  func(text string) string { return "[" + text + "]" },
	}
}

func shown(s *variables.Scope, text string) string {
	value, err := s.Values().Evaluate(text)
	if err != nil {
		return err.Error()
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func TestWhichDefinitionWins(t *testing.T) {
	const sealed = `"ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"`
	files := map[string]string{
		"a.yaml": "x: a\nv: 1.10\nm: {v: 1.10, r: '${vars.flag}'}", "b.yaml": "x: b", "large.yaml": "x: large", "empty.yaml": "# nothing",
		"s.yaml":       "x: " + sealed + "\nopen: " + sealed + "\nm: {p: " + sealed + ", u: me}\nsops: {mac: x}",
		"s.yaml.plain": "x: '${vars.flag}'\nopen: o\nm: {p: pw, u: me}",
		"secret.yaml":  "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {x: cHc=}, stringData: {z: 010}}",
	}
	for _, c := range []struct{ list, environment, own, text, want string }{
		{"vars: {x: list}", "", "", "${vars.x}", `"list"`},
		{"vars: {x: list}", "vars: {x: env}", "", "${vars.x}", `"env"`},
		{"vars: {x: list}", "vars: {x: env}", "vars: {x: 'own ${vars.x}'}", "${vars.x}", `"own env"`},
		{"", "", "vars: {flag: own}", "${vars.flag}", `"given"`},
		{"vars: {host: 'app.${vars.domain}', domain: test}", "vars: {domain: prod}", "", "${vars.host}", `"app.prod"`},
		{"vars: {a: list}", "", "vars: {a: own, b: '${vars.a} ${vars.c}', c: sibling}", "${vars.b}", `"list sibling"`},
		{"vars: {m: {a: 1, b: [1, 2], c: {d: x, e: z}}}", "vars: {m: {b: [3], c: {d: w}}}", "", "${vars.m}", `{"a":1,"b":[3],"c":{"d":"w","e":"z"},"port":"9"}`},
		{"vars: {m: {port: 1}}", "", "", "${vars.m}", `{"port":9}`},
		{"vars: {db: {host: h, url: 'pg://${vars.db.host}'}}", "", "", "${vars.db}", `{"host":"h","url":"pg://h"}`},
		{"vars: {l: [a, {k.x: '${cluster.name}'}]}", "", "", "${vars.l.0} ${vars.l.1.k.x}", `"a c1"`},
		{"vars: {l: [a]}", "", "", "x ${vars.l}", "is a list or a map, where text is needed"},
		{"vars: {a: '${vars.b}', b: '${vars.a}'}", "", "", "${vars.a}", "leads back to itself"},
		{"vars: {m: {a: '${vars.m}'}}", "", "", "${vars.m}", "leads back to itself"},
		{"vars: {a: '${vars.b}'}", "", "", "${vars.a:-fallback}", "${vars.b} is not defined"},
		{"", "", "", "${vars.only}", "It is defined only for environment edge"},
		{"", "", "", "${cluster.labels.gpu:bool:-false}", "false"},
		{"", "", "", "${cluster.dnsIP:-1.1.1.1}", "is needed before the cluster is asked"},
		{"varsFiles: [a.yaml, b.yaml, empty.yaml]", "", "", "${vars.x} ${vars.v} ${vars.m.v} ${vars.m.r}", `"b 1.10 1.10 given"`},
		{"{varsFiles: [a.yaml], vars: {x: stated}}", "", "", "${vars.x}", `"stated"`},
		{"{varsFiles: ['${vars.tier}.yaml'], vars: {tier: small}}", "vars: {tier: large}", "", "${vars.x}", `"large"`},
		{"varsFiles: [a.yaml, {path: gone.yaml, optional: true}]", "", "", "${vars.x}", `"a"`},
		{"varsFiles: [a.yaml, gone.yaml]", "", "", "${vars.x}", "the variables in gone.yaml: no such file"},
		{"varsFiles: [s.yaml]", "", "", "${vars.x} ${vars.open} ${vars.m.p} ${vars.m.u} ${vars.sops:-none}", `"[${vars.flag}] o [pw] me none"`},
		{"varsFiles: [secret.yaml]", "", "", "${vars.x} ${vars.z}", `"[pw] [010]"`},
		{"vars: {x: list}", "", "varsFrom: [{name: x, kind: Secret, object: a/b, field: f}]", "${vars.x}", `"[a/b]"`},
		{"vars: {x: list}", "", "varsFrom: [{kind: ConfigMap, object: a/b}, {kind: Secret, object: a/c}]", "${vars.x} ${vars.z} ${vars.absent:-d}", `"list [a/c] d"`},
	} {
		if got := shown(scope(t, c.list, c.environment, c.own, files), c.text); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestALabelPicksTheEnvironmentOnlyForItsOwnNames(t *testing.T) {
	s := scope(t, "vars: {x: list, same: all}", "vars: {x: env}", "", nil)
	s.Fact = facts.Map(map[string]string{"labels.env": "prdo"})
	if got := shown(s, "${vars.same}") + shown(s, "${vars.x}"); !strings.HasPrefix(got, `"all"there is no environment "prdo". Did you mean "prod"?`) {
		t.Error(got)
	}
}

func TestDefinitionsThatMultiplyAreRefused(t *testing.T) {
	for _, last := range []string{"''", strings.Repeat("x", 1<<16)} {
		text := "vars:\n  v30: " + last + "\n"
		for i := range 30 {
			text += fmt.Sprintf("  v%d: %s\n", i, strings.Repeat(fmt.Sprintf("${vars.v%d}", i+1), 4))
		}
		if got := shown(scope(t, text, "", "", nil), "${vars.v0}"); !strings.Contains(got, "refer to each other too often") {
			t.Errorf("%.100s", got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, clean := range map[string]string{"v.yaml": "# note\nx: é b\n", "v.json": "{\n\t\"x\": \"é b\"\n}\n", "v.ENV": "# note\n\nexport x = \"é b\" \n"} {
		wide := "\xff\xfe"
		for _, unit := range utf16.Encode([]rune(clean)) {
			wide += string([]byte{byte(unit), byte(unit >> 8)})
		}
		for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide} {
			if got := shown(scope(t, "varsFiles: ["+name+"]", "", "", map[string]string{name: text}), "${vars.x}"); got != `"é b"` {
				t.Errorf("%s as %q: %s", name, text, got)
			}
		}
	}
}

func TestMistakesInFilesHaveALineAndNoValue(t *testing.T) {
	for _, c := range [][3]string{
		{"v.yaml", "A=hunter2\n", "v.yaml:1: the file is not a mapping"},
		{"v.yaml", "a: 1\na: hunter2\n", "v.yaml:2: "},
		{"v.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {}\ndata:\n  a: hunter2!\n", "v.yaml:5: a value under data is not text in base64"},
		{"v.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {}\n", "neither a ConfigMap nor a Secret"},
		{"v.env", "A=1\nhunter2\n", "v.env:2: the line is not NAME=VALUE"},
		{"v.env", "A=1\nA=hunter2\n", "v.env:2: the name is repeated"},
		{"v.env", "A=hunter2 # note\n", "v.env:1: a # follows the value"},
	} {
		got := scope(t, "varsFiles: ["+c[0]+"]", "", "", map[string]string{c[0]: c[1]}).Check().Error()
		if !strings.Contains(got, c[2]) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: %s", c[1], got)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add("x: '${vars.m.a}'\nm: {a: [1.10, no], b: '${vars.x:-d}'}\n")
	f.Add("export x='a'\n# b\n")
	f.Add("{apiVersion: v1, kind: Secret, metadata: {}, data: {x: cHc=}}")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"v.yaml", "v.env"} {
			s := scope(t, "varsFiles: ["+name+"]", "", "", map[string]string{name: text})
			value, err := s.Values().Var("x")
			if _, unfit := json.Marshal(value); (value == nil) == (err == nil) || unfit != nil {
				t.Errorf("%s gave %v and %v, %v", name, value, err, unfit)
			}
		}
	})
}
