package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
)

// describeRelease reads "1.2.3, release 4", and says more of one that is not deployed.
func describeRelease(r outcome.Release) string {
	if r.Number == 0 {
		return ""
	}
	text := strings.TrimPrefix(fmt.Sprintf("%s, release %d", r.Version, r.Number), ", ")
	if r.Outcome != string(inventory.Deployed) {
		text += fmt.Sprintf(" (%s %s)", r.Action, r.Outcome)
	}
	return text
}

func (p Printer) notes(result *outcome.Result) {
	for _, addon := range result.Addons {
		if notes := result.Releases[addon].Notes; strings.TrimSpace(notes) != "" {
			p.Line("")
			p.line(cyan, "Notes of %s:", addon)
			for line := range strings.Lines(notes) {
				p.Line("%s", strings.TrimRight("  | "+strings.ReplaceAll(line, "\t", "    "), " \r\n"))
			}
		}
	}
}

// Tests writes how each test hook has ended, and then why any has failed.
func (p Printer) Tests(result *outcome.Result) {
	var rows [][]string
	for _, o := range result.Objects {
		word := string(o.State)
		if o.Action == outcome.Skipped {
			word = string(o.Action)
		} else if o.State == outcome.Applied {
			word = "passed"
		}
		if o.ID.Kind == "Job" || o.ID.Kind == "Pod" || o.State != outcome.Applied {
			rows = append(rows, []string{o.Addon, o.ID.String(), word})
		}
	}
	p.table("", rows)
	if len(result.Objects) == 0 && len(result.Errors) == 0 && result.Done {
		p.Line("Add-on %s has no tests.", phrase.Some(result.Addons, 5))
	}
	p.Causes(result)
}

// Releases writes an add-on's releases, the oldest first.
func (p Printer) Releases(records []history.Record) {
	rows := [][]string{{"RELEASE", "TIME", "ACTION", "OUTCOME", "VERSION", "DIGEST", "SOURCE"}}
	var remarks []string
	for i, r := range records {
		action, state := string(r.Action), string(r.Outcome())
		if r.Target > 0 {
			action += fmt.Sprint(" to ", r.Target)
		}
		if r.Outcome() == inventory.Pending && i < len(records)-1 {
			state = "unfinished"
		}
		when := time.Unix(r.Time, 0).UTC().Format("2006-01-02 15:04Z")
		rows = append(rows, []string{fmt.Sprint(r.Number), when, action, state, cmp.Or(r.Version, "-"), fmt.Sprintf("%.12s", r.Digest), cmp.Or(r.Source, "-")})
		if r.Outcome() == inventory.Failed {
			remarks = append(remarks, fmt.Sprintf("Release %d failed on %s.", r.Number, r.Failure))
		}
		if r.Parts == 0 {
			remarks = append(remarks, fmt.Sprintf("Release %d cannot be returned to: the history lacks it, or this identity may not read that.", r.Number))
		}
	}
	p.table("", rows)
	if len(remarks) > 0 {
		p.Line("")
	}
	for _, remark := range remarks {
		p.Line("%s", remark)
	}
}

type jsonRecord struct {
	Number  int               `json:"number"`
	Time    time.Time         `json:"time"`
	Action  inventory.Action  `json:"action"`
	Target  int               `json:"target,omitempty"`
	Outcome inventory.Outcome `json:"outcome"`
	Failure string            `json:"failure,omitempty"`
	Version string            `json:"version,omitempty"`
	Digest  string            `json:"digest"`
	Source  string            `json:"source,omitempty"`
	By      string            `json:"by"`
	Kept    bool              `json:"kept"`
}

func HistoryJSON(w io.Writer, addon string, records []history.Record) error {
	releases := []jsonRecord{}
	for _, r := range records {
		releases = append(releases, jsonRecord{r.Number, time.Unix(r.Time, 0).UTC(), r.Action, r.Target, r.Outcome(), r.Failure, r.Version, r.Digest, r.Source, r.By.Who, r.Parts > 0})
	}
	return WriteJSON(w, struct {
		jsonHeader
		Addon    string       `json:"addon"`
		Releases []jsonRecord `json:"releases"`
	}{jsonHeader{jsonVersion, "History"}, addon, releases})
}

// RolledBackJSON writes the result of a run that failed, and that of the rollback after it.
func RolledBackJSON(w io.Writer, failed, rollback *outcome.Result) error {
	out := newJSONResult(failed)
	out.RolledBack = new(newJSONResult(rollback))
	return WriteJSON(w, out)
}
