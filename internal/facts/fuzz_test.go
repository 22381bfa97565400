package facts_test

import (
	"strings"
	"testing"
)

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"${vars.n}", "a ${cluster.name}$${vars.n} ${vars.again}", "${vars.n:int}", "${vars.x:int:-${vars.n}}", "${vars.pw:bool}", "$$${vars.", "${HOME} $1 ${vars"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := values().Expand(text)
		if err != nil && strings.Contains(err.Error(), "CANARY") && !strings.Contains(text, "CANARY") {
			t.Errorf("the error quotes a variable's value: %v", err)
		}
		if !strings.Contains(text, "${vars.") && !strings.Contains(text, "${cluster.") && (got != text || err != nil) {
			t.Errorf("%q has no reference, and became %q, %v", text, got, err)
		}
		escaped := strings.NewReplacer("${vars.", "$${vars.", "${cluster.", "$${cluster.").Replace(text)
		if got, err := values().Expand(escaped); got != text || err != nil {
			t.Errorf("%q became %q, %v", escaped, got, err)
		}
	})
}
