// Package apierror finds the cause of an API server's error.
package apierror

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/internal/diag"
)

// Class is the cause of an error. Status codes mislead: a 500 can be a typo
// that will never pass, and a 403 a ServiceAccount that is a second late.
type Class string

// Classes that pass by themselves.
const (
	Unreachable Class = "unreachable"
	Busy        Class = "busy"
	// Stale means that the object changed after it was read.
	Stale Class = "stale"
)

// Classes that pass when something else in the cluster changes.
const (
	Credentials          Class = "credentials"
	KindMissing          Class = "kind-missing"
	NamespaceMissing     Class = "namespace-missing"
	NamespaceTerminating Class = "namespace-terminating"
	DependencyMissing    Class = "dependency-missing"
	WebhookDown          Class = "webhook-down"
	ConversionDown       Class = "conversion-down"
	RangeFull            Class = "range-full"
	// PolicyUnready is an admission policy that lacks its parameters, or whose kind of parameter the server has yet to learn of.
	PolicyUnready Class = "policy-unready"
)

// Classes that need a person.
const (
	AddressTaken  Class = "address-taken"
	OutOfRange    Class = "out-of-range"
	FieldConflict Class = "field-conflict"
	AlreadyExists Class = "already-exists"
	Denied        Class = "denied"
	Forbidden     Class = "forbidden"
	Invalid       Class = "invalid"
	TooLarge      Class = "too-large"
)

// Fault is a classified error.
type Fault struct {
	Class Class
	// Subject names what the class is about: a webhook, a namespace, a missing object.
	Subject string
	// Message and Causes are the server's own words, and can quote the object that was sent.
	Message string
	Causes  []metav1.StatusCause
}

// byPolicy matches a denial by a validating or a mutating admission policy.
const byPolicy = `((?:ValidatingAdmissionPolicy|\bpolicy) ['"][^'"]+['"])(?: with binding '[^']+')? denied request: `

// The server gives most causes only as text. The first pattern that matches wins;
// those for admission come first, because a webhook's message can say anything.
var causePatterns = []struct {
	class   Class
	pattern *regexp.Regexp
}{
	{Denied, regexp.MustCompile(`^(admission webhook "[^"]+") denied the request`)},
	{PolicyUnready, regexp.MustCompile(byPolicy + `failed to configure (?:policy|binding): .*(?:paramKind|no params found|not yet synced)`)},
	{Denied, regexp.MustCompile(byPolicy)},
	{WebhookDown, regexp.MustCompile(`^Internal error occurred: failed calling webhook "([^"]+)"`)},
	{ConversionDown, regexp.MustCompile(`conversion webhook for (\S+ Kind=\w+) failed`)},
	{NamespaceMissing, regexp.MustCompile(`^namespaces "([^"]+)" not found`)},
	{NamespaceTerminating, regexp.MustCompile(`unable to create new content in namespace (\S+) because it is being terminated`)},
	{DependencyMissing, regexp.MustCompile(`is forbidden: .*(serviceaccount "[^"]+") not found`)},
	{DependencyMissing, regexp.MustCompile(`is forbidden: no (PriorityClass with name \S+) was found`)},
	{DependencyMissing, regexp.MustCompile(`is forbidden: pod rejected: (RuntimeClass "[^"]+") not found`)},
	{DependencyMissing, regexp.MustCompile(`^\w*(role)(?:binding)?s\.rbac\.authorization\.k8s\.io "[^"]+" not found`)},
	{DependencyMissing, regexp.MustCompile(`is forbidden: status unknown for (quota: [^,]+)`)},
	{Busy, regexp.MustCompile(`not yet ready to handle request|No API token found for service account|allocator (?:is )?not ready`)},
	{KindMissing, regexp.MustCompile(`while custom resource definition is terminating`)},
	{AddressTaken, regexp.MustCompile(`provided (IP|port) is already allocated`)},
	{OutOfRange, regexp.MustCompile(`provided (?:IP|port).* is not in the valid range|provided network does not match the current range`)},
	{RangeFull, regexp.MustCompile(`failed to allocate a \w+.*range is full`)},
	{TooLarge, regexp.MustCompile(`etcdserver: request is too large|message larger than max|(?i)request entity too large`)},
	{Stale, regexp.MustCompile(`metadata\.uid: Invalid value: .*field is immutable`)},
	{Invalid, regexp.MustCompile(`failed to (?:create typed (?:patch|live) object|convert new object|merge config)|duplicate entries for key|field not declared in schema|request to convert CR (?:to|from) an invalid group/version`)},
}

func statusOf(err error) metav1.Status {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status()
	}
	return metav1.Status{}
}

// Code is the class as the code of a problem.
func (c Class) Code() diag.Code { return diag.Code(c) }

// Is reports whether there is an error, and it has that class.
func Is(err error, class Class) bool { return err != nil && Classify(err).Class == class }

// IsAbsent reports whether err says that the named object does not exist. A 404
// for a version that is not served says nothing about the object.
func IsAbsent(err error, name string) bool {
	details := statusOf(err).Details
	return apierrors.IsNotFound(err) && details != nil && details.Name == name
}

// Classify finds the cause of an error.
func Classify(err error) Fault {
	status := statusOf(err)
	if status.Code == 0 {
		return classifyTransport(err)
	}
	fault := Fault{Class: classifyStatus(status), Message: status.Message}
	if status.Details != nil {
		fault.Causes = status.Details.Causes
	}
	for _, c := range causePatterns {
		if match := c.pattern.FindStringSubmatch(status.Message); match != nil {
			fault.Class = c.class
			fault.Subject = strings.Join(match[1:], "")
			break
		}
	}
	return fault
}

func classifyStatus(status metav1.Status) Class {
	switch code := int(status.Code); {
	case code == http.StatusUnauthorized:
		return Credentials
	case code == http.StatusForbidden:
		return Forbidden
	case code == http.StatusNotFound:
		return KindMissing
	case status.Reason == metav1.StatusReasonAlreadyExists:
		return AlreadyExists
	case code == http.StatusConflict && strings.HasPrefix(status.Message, "Apply failed with"):
		return FieldConflict
	case code == http.StatusConflict || code == http.StatusGone:
		return Stale
	case code == http.StatusRequestEntityTooLarge:
		return TooLarge
	case code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code >= http.StatusInternalServerError:
		return Busy
	default:
		return Invalid
	}
}

func classifyTransport(err error) Fault {
	fault := Fault{Class: Unreachable, Message: err.Error()}
	if request, ok := errors.AsType[*url.Error](err); ok {
		fault.Message = request.Err.Error() // The URL would make each object's failure a cause of its own.
	}
	if oidcFailure.MatchString(fault.Message) {
		// The provider's own words could quote a token.
		return Fault{Class: Credentials, Message: "the OIDC login has expired, and cannot be renewed"}
	}
	var certificate *tls.CertificateVerificationError
	for _, text := range []string{"remote error: tls:", pluginFailed, "HTTP response to HTTPS client"} {
		if errors.As(err, &certificate) || strings.Contains(fault.Message, text) {
			fault.Class, fault.Subject = Credentials, text
			fault.Message = strings.Join(strings.Fields(fault.Message), " ") // A missing plugin gets paragraphs.
			break
		}
	}
	return fault
}

var oidcFailure = regexp.MustCompile(`No valid id-token|failed to refresh token|did not contain an id_token|ID Token is not a valid JWT`)

const pluginFailed = "getting credentials:"

// CredentialsHint is the next step after a fault of that class.
func (f Fault) CredentialsHint() string {
	switch f.Subject {
	case "":
		return "The server refuses these credentials, which may have expired. Log in again, or renew them in the kubeconfig."
	case pluginFailed:
		return "Check that the kubeconfig's login program is installed, and works."
	default:
		return "Check the kubeconfig's certificate authority and credentials."
	}
}

// Unauthorised reports whether the identity lacks a right. Quotas and policies forbid in other words.
func (f Fault) Unauthorised() bool {
	return f.Class == Forbidden && (strings.Contains(f.Message, `" cannot `) || strings.Contains(f.Message, "RBAC permissions not currently held"))
}

// Webhook names the webhook that denied a request. It is empty for a policy.
func (f Fault) Webhook() string {
	_, name, _ := strings.Cut(f.Subject, `admission webhook "`)
	return strings.TrimSuffix(name, `"`)
}

// Validated reports whether the server could read the object, and found fault with its values.
func (f Fault) Validated() bool { return f.Class == Invalid && len(f.Causes) > 0 }

// NoDryRun reports whether a dry run was turned away unexamined: the identity
// may only read, or a webhook has side effects.
func (f Fault) NoDryRun() bool {
	return (f.Class == Forbidden && strings.Contains(f.Message, `" cannot `)) || strings.Contains(f.Message, "does not support dry run")
}

var conflictingManager = regexp.MustCompile(`^conflict with "((?:[^"\\]|\\.)*)"`)

// Conflict is a stated field that another manager holds with another value.
type Conflict struct {
	Manager string
	// Field is as the server prints it.
	Field string
}

// Conflicts lists the fields of a FieldConflict.
func (f Fault) Conflicts() []Conflict {
	var conflicts []Conflict
	for _, cause := range f.Causes {
		if match := conflictingManager.FindStringSubmatch(cause.Message); match != nil {
			conflicts = append(conflicts, Conflict{Manager: match[1], Field: cause.Field})
		}
	}
	return conflicts
}

// Unverifiable reports whether a dry run failed for a reason that says nothing about the manifest.
func Unverifiable(err error) bool {
	fault := Classify(err)
	return fault.NoDryRun() || slices.Contains([]Class{
		KindMissing, NamespaceMissing, NamespaceTerminating, DependencyMissing, WebhookDown, ConversionDown, PolicyUnready,
	}, fault.Class)
}

var (
	undeclaredField = regexp.MustCompile(`(\.\S+): field not declared in schema`)
	fieldStep       = regexp.MustCompile(`\[([^\]]*)\]|([^.\[\]]+)`)
)

// Undeclared returns the field that the server says is not in the schema, or "".
func (f Fault) Undeclared() string {
	if match := undeclaredField.FindStringSubmatch(f.Message); match != nil {
		return match[1]
	}
	return ""
}

// OldVersion reports whether an apply may have failed only because managedFields name another API version.
func (f Fault) OldVersion() bool {
	aboutRequest := strings.Contains(f.Message, "typed patch object")
	return f.Class == Invalid && !aboutRequest && (f.Undeclared() != "" || strings.Contains(f.Message, "an invalid group/version"))
}

// Field returns the path of the first field that the server names.
func (f Fault) Field() []string {
	field := f.Undeclared()
	if field == "" && len(f.Causes) > 0 {
		field = f.Causes[0].Field
	}
	var path []string
	for _, step := range fieldStep.FindAllStringSubmatch(field, -1) {
		path = append(path, step[1]+step[2])
	}
	return path
}
