// Package simulated stands in for more clusters than a machine can run. Each keeps objects and
// answers lists, watches and applies, with no validation, admission or conflicts between managers.
// Workloads become ready by themselves, and a CRD adds no kind.
// It is for measuring the controller. Whether Garboard does the right thing is tested on real servers.
package simulated

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Kind is one that Manifests uses. All but Namespace are namespaced.
type Kind struct{ APIVersion, Name, Plural string }

// Kinds lists them. None has a health.
func Kinds() []Kind {
	const rbac, networking = "rbac.authorization.k8s.io/v1", "networking.k8s.io/v1"
	return []Kind{
		{"v1", "Namespace", "namespaces"}, {"v1", "ConfigMap", "configmaps"}, {"v1", "Secret", "secrets"},
		{"v1", "ServiceAccount", "serviceaccounts"}, {"v1", "LimitRange", "limitranges"}, {"v1", "ResourceQuota", "resourcequotas"},
		{rbac, "Role", "roles"}, {rbac, "RoleBinding", "rolebindings"}, {networking, "NetworkPolicy", "networkpolicies"},
		{"coordination.k8s.io/v1", "Lease", "leases"},
	}
}

// Server holds any number of clusters, which it tells apart by their tokens.
type Server struct {
	http  *httptest.Server
	model *httputil.ReverseProxy
	// discovery holds the model's answers by path.
	discovery sync.Map
	clusters  sync.Map

	// Requests counts all that has arrived, and Writes what was not a GET.
	Requests, Writes atomic.Int64
}

// Start listens on loopback. The clusters claim all the kinds of a real model, so that discovery costs what it would.
func Start(model *rest.Config) (*Server, error) {
	target, err := url.Parse(model.Host)
	if err != nil {
		return nil, err
	}
	s := &Server{model: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Authorization")
	}}}
	if s.model.Transport, err = rest.TransportFor(model); err != nil {
		return nil, err
	}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.EnableHTTP2, s.http.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	// As a real server has it. A client keeps a buffer of that size.
	s.http.Config.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: 256 << 10}
	s.http.StartTLS()
	return s, nil
}

// Stop ends every connection.
func (s *Server) Stop() { _ = s.http.Config.Close() } // httptest's own Close would wait for the watches.

// Kubeconfig makes a cluster, and returns how to reach it.
func (s *Server) Kubeconfig(name string) []byte {
	s.clusters.LoadOrStore(name, newCluster(name))
	text, _ := clientcmd.Write(api.Config{ // It holds nothing that could fail.
		Clusters:  map[string]*api.Cluster{"c": {Server: s.http.URL, CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.http.Certificate().Raw})}},
		AuthInfos: map[string]*api.AuthInfo{"c": {Token: name}},
		Contexts:  map[string]*api.Context{"c": {Cluster: "c", AuthInfo: "c"}},
	})
	return text
}

func (s *Server) cluster(name string) *cluster {
	c, _ := s.clusters.Load(name)
	found, _ := c.(*cluster)
	return found
}

// Hang makes a cluster take requests and never answer them, or stop doing so.
func (s *Server) Hang(name string, hang bool) { s.cluster(name).hangs.Store(hang) }

// Holding counts a cluster's objects that [Manifests] made with this version.
func (s *Server) Holding(name, version string) (n int) {
	c := s.cluster(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range c.objects {
		if o.partial.Labels["version"] == version {
			n++
		}
	}
	return n
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if s.Requests.Add(1); r.Method != http.MethodGet {
		s.Writes.Add(1)
	}
	c := s.cluster(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	w.Header().Set("Content-Type", "application/json")
	switch {
	case c == nil:
		w.WriteHeader(http.StatusUnauthorized)
	case c.hangs.Load():
		<-r.Context().Done()
	case r.URL.Path == "/readyz":
	case discoveryPath.MatchString(r.URL.Path):
		s.discover(w, r)
	default:
		c.serve(w, r)
	}
}

var discoveryPath = regexp.MustCompile(`^/(version|api(/v1)?|apis(/[^/]+/[^/]+)?)$`)

func (s *Server) discover(w http.ResponseWriter, r *http.Request) {
	kept, _ := s.discovery.Load(r.URL.Path)
	got, known := kept.(*httptest.ResponseRecorder)
	if !known {
		got = httptest.NewRecorder()
		if s.model.ServeHTTP(got, r); got.Code == http.StatusOK {
			s.discovery.Store(r.URL.Path, got)
		}
	}
	maps.Copy(w.Header(), got.Header())
	w.WriteHeader(got.Code)
	_, _ = w.Write(got.Body.Bytes())
}

func send[T any](w io.Writer, value T) { _ = json.NewEncoder(w).Encode(value) } // A client that has gone needs no answer.

// Manifests returns so many objects of every kind, which a real server accepts too. Each is labelled with the version.
func Manifests(namespace string, objects int, version string) string {
	all := []string{fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {version: %q}}}", namespace, version)}
	bodies := map[string]string{
		"ConfigMap": ", data: {k: v}", "Secret": ", stringData: {k: v}", "NetworkPolicy": ", spec: {podSelector: {}}",
		"RoleBinding": ", roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}",
	}
	for i, kinds := 1, Kinds()[1:]; i < objects; i++ {
		kind := kinds[i%len(kinds)]
		all = append(all, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: o%d, labels: {version: %q}}%s}",
			kind.APIVersion, kind.Name, namespace, i, version, bodies[kind.Name]))
	}
	return "---\n" + strings.Join(all, "\n---\n") + "\n"
}
