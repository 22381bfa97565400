package e2e_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"garboard.dev/garboard/test/sandbox"
)

func TestStartsBeforeTheServerAndOutlivesItsRestart(t *testing.T) {
	t.Parallel()
	s := on(t, sandbox.Unstarted(t, sandbox.Options{}), "early")
	r := s.apply(docs(namespace, configMap("a", ""), widget("w", ""))).until("need the API server at "+s.URL(), "connection refused")
	s.must(s.Start(t.Context()))
	r.until("created ConfigMap early/a", "needs the kind Widget")

	s.StopAPIServer()
	r.until("1 object needs the API server")
	s.must(s.StartAPIServer(t.Context()))
	s.as("operator", widgets("", ""))
	r.exits(0).says("3 created")
}

func TestSurvivesEveryKindOfTransientFault(t *testing.T) {
	s := shared(t)
	// Each distinct request fails once.
	all := faults()
	var seen sync.Map
	var injected atomic.Int32
	kubeconfig := s.Proxy(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, again := seen.LoadOrStore(r.Method+r.URL.Path, true); again {
				server.ServeHTTP(w, r)
			} else {
				all[int(injected.Add(1))%len(all)](w, r, server)
			}
		})
	})
	flaky := []string{"--kubeconfig", kubeconfig, "--request-timeout", "3s"}
	s.apply(docs(namespace, configMaps(12)), flaky...).exits(0).says("13 created\n")
	if injected.Load() < 12 {
		t.Fatalf("only %d faults were injected", injected.Load())
	}
	// An object whose creation was never confirmed is still known to be ours.
	s.apply(docs(namespace, configMaps(1)), append(flaky, "--allow-mass-prune")...).exits(0).says("11 pruned")
}

// hanging returns a kubeconfig by which the requests that hangs picks are never answered.
func (s *story) hanging(hangs func(*http.Request) bool) string {
	return s.Proxy(s.t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if hangs(r) {
				<-r.Context().Done()
			} else {
				server.ServeHTTP(w, r)
			}
		})
	})
}

func TestDeadlineEndsAHangingRequest(t *testing.T) {
	s := shared(t)
	for _, hangs := range []func(*http.Request) bool{
		func(*http.Request) bool { return true },
		func(r *http.Request) bool { return r.Method == http.MethodPatch },
	} {
		kubeconfig := s.hanging(hangs)
		// Were the deadline not to end it, the test would time out.
		s.apply(namespace, "--kubeconfig", kubeconfig, "--timeout", "3s", "--request-timeout", "1h").exits(3).says("1 waiting")
	}
}

func TestDeadlineEndsAnInputThatNeverCloses(t *testing.T) {
	t.Parallel()
	r := command(t, "apply", "--name", "pipe", "--timeout", "1s", "-")
	if _, err := r.cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	r.exits(1).says("<stdin>: the run ended while this was being read")
}

func TestNameThatDoesNotResolveIsWaitedFor(t *testing.T) {
	s := shared(t)
	// A name with an empty label fails in the resolver, before any query is sent.
	if _, err := net.DefaultResolver.LookupHost(context.Background(), "api..invalid"); err == nil {
		t.Fatal("the name resolves")
	}
	s.apply(namespace, "--kubeconfig", s.KubeconfigVia(t, "https://api..invalid:6443")).until("no such host").interrupt().exits(3)
}

func TestBadCertificatesAndCredentialsFail(t *testing.T) {
	s := shared(t)
	stranger := httptest.NewUnstartedServer(http.NotFoundHandler())
	stranger.Config.ErrorLog = log.New(io.Discard, "", 0)
	stranger.StartTLS()
	defer stranger.Close()
	wrongCA := s.apply(namespace, "--kubeconfig", s.KubeconfigVia(t, stranger.URL)).start()
	wrongToken := s.apply(namespace, "--kubeconfig", s.KubeconfigVia(t, s.URL()), "--token", "CANARY").start()
	noRights := s.apply(namespace, "--kubeconfig", s.KubeconfigFor(t, "nobody")).start()

	wrongCA.exits(1).says("after 30s", "certificate signed by unknown authority")
	wrongToken.exits(1).says("after 30s", "Unauthorized").neverSays("CANARY")
	noRights.exits(1).says("after 30s", "--inventory-namespace")
}

func TestLapsedOIDCLoginIsNamed(t *testing.T) {
	s := shared(t)
	kubeconfig := s.KubeconfigVia(t, s.URL())
	config, err := clientcmd.LoadFromFile(kubeconfig)
	s.must(err)
	for name := range config.AuthInfos {
		// With no refresh token, the issuer is never asked.
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
			Name: "oidc", Config: map[string]string{"idp-issuer-url": s.URL(), "client-id": "garboard"},
		}}
	}
	s.must(clientcmd.WriteToFile(*config, kubeconfig))
	s.apply(namespace, "--kubeconfig", kubeconfig).until("the OIDC login has expired", "Log in again").interrupt().exits(3)
}

func TestCredentialsThatStartWorkingAreNoError(t *testing.T) {
	s := shared(t)
	var refusing atomic.Bool
	refusing.Store(true)
	kubeconfig := s.Proxy(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if refusing.Load() {
				r.Header.Set("Authorization", "Bearer unknown")
			}
			server.ServeHTTP(w, r)
		})
	})
	r := s.apply(namespace, "--kubeconfig", kubeconfig).until("Unauthorized")
	refusing.Store(false)
	want(t, "the summary", strings.Join(strings.Fields(r.exits(0).stdout.String())[1:], " "), "1 created")
}

func TestInterruptEndsAHangingWriteAndSaysWhereThingsStand(t *testing.T) {
	s := shared(t)
	kubeconfig := s.hanging(func(r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/stuck")
	})
	source := s.path(docs(namespace, configMap("done", ""), configMap("stuck", "")))
	// Were the interrupt not to end it, the test would time out.
	s.apply(source, "--kubeconfig", kubeconfig, "--timeout", "1h", "--request-timeout", "1h").start().untilCreated(2).
		interrupt().exits(3).says("2 created, 1 waiting", "ConfigMap "+s.name+"/stuck", "Run the same command again")
	s.apply(source).exits(0).says("1 created", "2 unchanged")
}

func TestOneMissingRightIsOneCauseWithANextStep(t *testing.T) {
	s := shared(t)
	s.as("admin", namespace)
	s.kubectl("-n", s.name, "create", "role", "records", "--verb=get,list,create,update", "--resource=configmaps")
	s.kubectl("-n", s.name, "create", "rolebinding", "records", "--role=records", "--user=narrow")
	r := s.apply(docs(manifest("v1", "ServiceAccount", "a", ""), manifest("v1", "ServiceAccount", "b", "")),
		"--kubeconfig", s.KubeconfigFor(t, "narrow"), "--inventory-namespace", s.name).exits(1).says("2 failed", "Have that right granted")
	want(t, "the causes", strings.Count(r.stdout.String(), "Failed: "), 1)
}

func TestMisspeltGroupFailsAtOnce(t *testing.T) {
	s := shared(t)
	s.apply(docs(namespace, manifest("app/v1", "Deployment", "a", ""))).exits(1).says("serves Deployment in apps/v1", "Correct apiVersion")
}

func TestMissingRightFailsOnASlowLink(t *testing.T) {
	s := shared(t)
	s.as("admin", namespace)
	s.kubectl("create", "role", "records", "--verb=get,list,create,update", "--resource=configmaps")
	s.kubectl("create", "rolebinding", "records", "--role=records", "--user=slow")
	var pastGate atomic.Bool
	kubeconfig := s.Proxy(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "/serviceaccounts") {
				pastGate.Store(true)
			} else if r.URL.Path == "/readyz" && pastGate.Load() {
				time.Sleep(2500 * time.Millisecond)
			}
			server.ServeHTTP(w, r)
		})
	})
	s.apply(manifest("v1", "ServiceAccount", "a", ""), "--kubeconfig", kubeconfig, "--as", "slow", "--inventory-namespace", s.name, "--timeout", "40s").
		exits(1).says("1 failed", "Have that right granted")
}

func TestOneObjectFindsOutThatANewKindIsNotServedYet(t *testing.T) {
	s := shared(t)
	var passes, refused atomic.Int32
	kubeconfig := s.Proxy(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api" && refused.Load() > 0 {
				passes.Add(1)
			}
			if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/things/") && passes.Load() == 0 {
				refused.Add(1)
				http.NotFound(w, r)
				return
			}
			server.ServeHTTP(w, r)
		})
	})
	source := []string{namespace, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.NS.example.com}, spec: {
  group: NS.example.com, scope: Namespaced, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
`}
	for name := range strings.FieldsSeq("a b c d e f") {
		source = append(source, manifest("NS.example.com/v1", "Thing", name, ""))
	}
	s.apply(docs(source...), "--kubeconfig", kubeconfig).exits(0).says("8 created")
	want(t, "the refused writes", refused.Load(), 1)
}
