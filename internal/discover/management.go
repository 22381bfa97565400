package discover

import (
	"context"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
)

// Management is what a management cluster holds for one of its clusters. It must be safe for concurrent use.
// Its errors are all *diag.Problem.
type Management interface {
	// Detail returns the Answer for one of the facts of facts.IsDetail.
	Detail(ctx context.Context, name string, ask facts.Ask) (string, error)
	// Var is Reader.Var for an entry whose object has no references left.
	Var(ctx context.Context, from v1alpha1.VarFrom) (Value, error)
}

const onlyInFleet = "Only a cluster of a set has it."

func (r *Reader) detail(ctx context.Context, name string, ask facts.Ask) (string, error) {
	switch stated := r.overrides.Facts[name]; {
	case stated != "":
		return ask.Answer(facts.DecodeDetail(stated)), nil
	case r.overrides.Management != nil:
		return r.overrides.Management.Detail(ctx, name, ask)
	}
	return "", absent(name, onlyInFleet)
}

func (r *Reader) managed(ctx context.Context, from v1alpha1.VarFrom) (Value, error) {
	if r.overrides.Management == nil {
		return Value{}, &diag.Problem{
			Code: diag.Unknown, Message: from.Kind + " " + from.Object + " is on the management cluster, which only a set can read", Hint: "Change the set instead.",
		}
	}
	return r.overrides.Management.Var(ctx, from)
}
