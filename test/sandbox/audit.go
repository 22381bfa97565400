package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// Request is one request as the API server saw it.
type Request struct {
	User      string // empty when authentication failed
	UserAgent string
	// Verb is Kubernetes' (list, watch, patch, …), or for discovery the HTTP
	// method in lower case. A server-side apply is a patch, even when it creates.
	Verb        string
	URI         string
	Group       string
	Resource    string // empty for discovery, /version and the like
	Subresource string
	Namespace   string
	Name        string
	Code        int // 0 when the server has not answered
	DryRun      bool
}

// IsWrite reports whether the request asked to change something. A dry run does not.
func (r Request) IsWrite() bool {
	return !r.DryRun && slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

func (r Request) String() string { return fmt.Sprintf("%s %s: %d", r.Verb, r.URI, r.Code) }

// Requests is a list in order of arrival.
type Requests []Request

// Where returns the requests for which keep is true.
func (rs Requests) Where(keep func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !keep(r) })
}

// From returns the requests whose User-Agent starts with prefix, such as "garboard/".
func (rs Requests) From(prefix string) Requests {
	return rs.Where(func(r Request) bool { return strings.HasPrefix(r.UserAgent, prefix) })
}

// Writes returns the requests that asked to change something.
func (rs Requests) Writes() Requests { return rs.Where(Request.IsWrite) }

// Mark is a point in the audit log. The zero Mark is its start.
type Mark struct {
	offset int64
	err    error // reported by RequestsSince, so that taking a mark is one line
}

// Mark returns the present end of the audit log.
func (c *Cluster) Mark() Mark {
	info, err := os.Stat(c.path(auditLogFile))
	if err != nil {
		return Mark{err: err}
	}
	return Mark{offset: info.Size()}
}

// answerTimeout bounds the wait for requests that hang, or whose server was killed.
const answerTimeout = 3 * time.Second

// RequestsSince returns every request that arrived between mark and now, except
// those of the control plane itself. It needs [Options.Audit].
//
// None can be missing, because the server logs a request before it handles it.
// The answer is logged after it is sent, so this waits briefly for answers.
func (c *Cluster) RequestsSince(mark Mark) (Requests, error) {
	if !c.opts.Audit {
		return nil, errors.New("reading the audit log: Options.Audit is not set")
	}
	requests, err := readAudit(c.path(auditLogFile), mark, c.Mark())
	if err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	return requests, nil
}

func readAudit(path string, from, to Mark) (Requests, error) {
	if err := errors.Join(from.err, to.err); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Start a byte early and drop that line: it is the one that the mark ends, or cuts.
	log := &auditReader{offset: max(0, from.offset-1), from: from.offset, to: to.offset, unanswered: map[string]int{}}
	for deadline := time.Now().Add(answerTimeout); ; time.Sleep(10 * time.Millisecond) {
		if err := log.readOn(file); err != nil {
			return nil, err
		}
		if len(log.unanswered) == 0 || time.Now().After(deadline) {
			return log.requests, nil
		}
	}
}

// auditReader joins the lines that the server logs for each stage of a request.
type auditReader struct {
	offset     int64 // of the first line not yet read
	from, to   int64
	requests   Requests
	unanswered map[string]int // audit ID to index in requests
}

func (a *auditReader) readOn(file io.ReadSeeker) error {
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // A line without its end is still being written.
		} else if err != nil {
			return err
		}
		if a.offset >= a.from {
			var event auditEvent
			if err := json.Unmarshal(line, &event); err != nil {
				return fmt.Errorf("at byte %d: %w", a.offset, err)
			}
			a.add(&event)
		}
		a.offset += int64(len(line))
	}
}

func (a *auditReader) add(event *auditEvent) {
	if i, ok := a.unanswered[event.AuditID]; ok {
		a.requests[i] = event.request()
		delete(a.unanswered, event.AuditID)
		return
	}
	switch {
	case a.offset >= a.to:
	case event.Stage == "RequestReceived":
		a.unanswered[event.AuditID] = len(a.requests)
		a.requests = append(a.requests, event.request())
	case event.ResponseStatus.Code == http.StatusUnauthorized:
		// A failed authentication is logged once, with its answer.
		a.requests = append(a.requests, event.request())
	}
}

// auditEvent is the part of audit.k8s.io/v1 Event that is used here. Importing the
// type would add k8s.io/apiserver to the main module.
type auditEvent struct {
	AuditID        string
	Stage          string
	RequestURI     string
	Verb           string
	UserAgent      string
	User           struct{ Username string }
	ObjectRef      struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	RequestObject  struct{ DryRun []string }
	ResponseStatus struct{ Code int }
}

func (e *auditEvent) request() Request {
	uri, err := url.ParseRequestURI(e.RequestURI)
	return Request{
		User:        e.User.Username,
		UserAgent:   e.UserAgent,
		Verb:        e.Verb,
		URI:         e.RequestURI,
		Group:       e.ObjectRef.APIGroup,
		Resource:    e.ObjectRef.Resource,
		Subresource: e.ObjectRef.Subresource,
		Namespace:   e.ObjectRef.Namespace,
		Name:        e.ObjectRef.Name,
		Code:        e.ResponseStatus.Code,
		DryRun:      len(e.RequestObject.DryRun) > 0 || (err == nil && uri.Query().Has("dryRun")),
	}
}
