package diag

import (
	"fmt"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/phrase"
)

// Audience is who reads a problem, and so which means they have.
type Audience int

const (
	// Command has flags, and can be run again.
	Command Audience = iota
	// Watch has flags, and tries again by itself.
	Watch
	// Preview is a command that shows what a set would do.
	Preview
	// Set is the status of a set or a binding. It has fields in place of flags, and its controller tries again.
	Set
)

// Remedy is a next step that depends on the Audience. The zero value is none.
type Remedy struct {
	Kind RemedyKind
	// Subject is what its Kind says, and Items holds a list, one to a line.
	Subject, Items string
	// Or is another way, which is open to everyone. It is a clause, and is named first.
	Or string
}

// RemedyKind is what to do.
type RemedyKind int

const (
	// RunAgain may have the moment for it as its Subject.
	RunAgain RemedyKind = iota + 1
	RunAgainForLonger
	RaiseTimeout
	// StateFact has a fact as its Subject, StateLabel a label, and the next two a variable.
	StateFact
	StateLabel
	StateVariable
	DefineVariable
	StateEndpoint
	StateClusterName
	StateFactOrVariable
	ReserveDNSAddress
	MoveInventory
	Decrypt
	ProvideKey
	Adopt
	Readopt
	// AdoptToOwn, AdoptToDelete and Reapply read as an aside.
	AdoptToOwn
	AdoptToDelete
	Reapply
	TakeConflicts
	TakeOwnership
	AllowMassPrune
	// AllowMove has the earlier namespace as its Subject.
	AllowMove
	// AllowLoss has a CRD as its Subject, and its fields and versions as Items.
	AllowLoss
	// DeleteAddon has an add-on as its Subject.
	DeleteAddon
	// SkipDeleteHooks has an add-on as its Subject.
	SkipDeleteHooks
)

// Sentence words the remedy. It is empty if the audience has nothing to do.
func (r Remedy) Sentence(audience Audience) string {
	clause := r.Clause(audience)
	if r.Or != "" && clause != "" {
		return phrase.Sentence(r.Or + ", or " + clause)
	}
	return phrase.Sentence(r.Or + clause)
}

// Clause words the remedy without its alternative, in lower case and with no final stop.
func (r Remedy) Clause(audience Audience) string {
	retries := audience == Watch || audience == Set
	switch {
	case retries && r.isRetry():
		return ""
	case r.isRetry() || audience == Command || audience == Watch:
		return r.withFlags()
	default:
		return r.withFields()
	}
}

func (r Remedy) isRetry() bool {
	return r.Kind == RunAgain || r.Kind == RunAgainForLonger || r.Kind == RaiseTimeout
}

func (r Remedy) withFlags() string {
	if r.Kind == AllowLoss {
		flag := "--allow-loss '" + r.Subject + ":"
		return "if it may be lost, pass " + flag + strings.ReplaceAll(r.Items, "\n", "' "+flag) + "'"
	}
	return map[RemedyKind]string{
		RunAgain:            strings.TrimSpace("run the same command again " + r.Subject),
		RunAgainForLonger:   "run the same command again, or raise --timeout",
		RaiseTimeout:        "raise --timeout",
		StateFact:           "pass `--fact " + r.Subject + "=VALUE`",
		StateLabel:          "pass `--fact labels." + r.Subject + "=VALUE`",
		StateVariable:       "pass `--var " + r.Subject + "=VALUE`",
		DefineVariable:      "variables come from vars in garboard.yaml or `--var " + r.Subject + "=VALUE`. " + escapeVariable,
		StateEndpoint:       "pass `--api-endpoint HOST:PORT` or `--api-endpoint kubeconfig`",
		StateClusterName:    "pass `--cluster-name NAME`",
		StateFactOrVariable: "state the value with --fact or --var",
		ReserveDNSAddress:   "until then, the DNS address is protected only if you pass --dns-ip",
		MoveInventory:       "pass --inventory-namespace",
		Decrypt:             "decrypt it first, as in `sops decrypt FILE | garboard apply --name NAME -`",
		ProvideKey:          "set SOPS_AGE_KEY_FILE or SOPS_AGE_KEY, or log in to the key service",
		Adopt:               "pass --adopt",
		Readopt:             "without it, run apply with --adopt",
		AdoptToOwn:          "--adopt takes it over",
		AdoptToDelete:       "--adopt deletes it",
		Reapply:             "--reapply runs it again",
		TakeConflicts:       "pass --on-conflict=take",
		TakeOwnership:       "pass --take-ownership",
		AllowMassPrune:      "check the path and the name (--name). If this is meant, pass --allow-mass-prune; garboard diff with that flag shows what would go",
		AllowMove:           "pass -n " + r.Subject + ", as before. If the move is meant, pass --allow-mass-prune",
		SkipDeleteHooks:     "to delete the add-on without its hooks, pass --no-hooks",
		DeleteAddon:         "remove it with `garboard delete " + r.Subject + "`; with --orphan, its objects stay",
	}[r.Kind]
}

const escapeVariable = "To keep the text as it is, write $${vars.NAME}"

// withFields is empty for a step that a set has no means for.
func (r Remedy) withFields() string {
	const allowMassPrune = "if this is meant, set allowMassPrune; garboard fleet diff shows what would go"
	return map[RemedyKind]string{
		StateFact:         "pass `" + v1alpha1.AnnotationFact + r.Subject + "` as an annotation on the cluster",
		StateLabel:        "pass `" + r.Subject + "` as a label on the cluster",
		DefineVariable:    "variables come from vars in the set. " + escapeVariable,
		StateEndpoint:     "pass `" + v1alpha1.AnnotationFact + "apiHost` and `apiPort` as annotations on the cluster",
		ReserveDNSAddress: "until then, the DNS address is protected only if you annotate the cluster with " + v1alpha1.AnnotationFact + "dnsIP",
		Decrypt:           "decrypt it first, and keep it in a Secret",
		ProvideKey:        "put the key in a Secret, and name that in the set's decryption.secretRef",
		Adopt:             "set adopt",
		Readopt:           "without it, set adopt",
		AdoptToOwn:        "adopt: true takes it over",
		AdoptToDelete:     "adopt: true deletes it",
		Reapply:           "a change to its manifest runs it again",
		TakeConflicts:     "set onConflict: take",
		TakeOwnership:     "set takeOwnership",
		AllowMassPrune:    allowMassPrune,
		AllowMove:         allowMassPrune,
		AllowLoss:         fmt.Sprintf("if it may be lost, annotate the CRD with garboard.dev/allow-loss: %q", strings.ReplaceAll(r.Items, "\n", ", ")),
		SkipDeleteHooks:   "to delete the add-on without its hooks, run `garboard delete --no-hooks --take-ownership " + r.Subject + "` on the cluster",
		DeleteAddon:       "with deletionPolicy: Delete, it would go",
	}[r.Kind]
}
