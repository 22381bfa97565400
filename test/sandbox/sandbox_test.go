package sandbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"garboard.dev/garboard/test/sandbox"
)

func TestMain(m *testing.M) {
	defer sandbox.StopShared()
	m.Run()
}

func TestNewest(t *testing.T) {
	c := sandbox.Shared(t)
	if c.Minor() < 24 {
		t.Errorf("minor version is %d: the build is not stamped", c.Minor())
	}
	testFeatures(t, c)
}

func TestOldest(t *testing.T) {
	c := sandbox.New(t, sandbox.Options{
		Assets:       sandbox.Oldest(t),
		ServiceRange: "fd00:10:96::/112,10.96.0.0/29",
		Controllers:  sandbox.Housekeeping(),
		Audit:        true,
	})
	if c.Minor() != 24 {
		t.Errorf("minor version is %d, want 24", c.Minor())
	}
	testFeatures(t, c)
}

func testFeatures(t *testing.T, c *sandbox.Cluster) {
	t.Run("routing", func(t *testing.T) { testRouting(t, c) })
	t.Run("audit", func(t *testing.T) { testAudit(t, c) })
	t.Run("proxy", func(t *testing.T) { testProxy(t, c) })
}

func testRouting(t *testing.T, c *sandbox.Cluster) {
	admin, ns := connect(t, c.Kubeconfig()), newNamespace(t, c)
	_, err := admin.CoreV1().Services(ns).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "guard"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}},
	}, metav1.CreateOptions{})
	must(t, err)
	_, err = admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), guard(ns, c.CA()), metav1.CreateOptions{})
	must(t, err)
	write := func() error {
		_, err := admin.CoreV1().ConfigMaps(ns).Create(t.Context(), configMap("x"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}

	eventuallyFails(t, write, "503 connection refused")
	t.Run("served", func(t *testing.T) {
		c.Serve(t, ns, "guard", http.HandlerFunc(deny))
		eventuallyFails(t, write, "the test says no")
	})
	eventuallyFails(t, write, "503 connection refused")
}

func testAudit(t *testing.T, c *sandbox.Cluster) {
	ns := newNamespace(t, c)
	admin := connect(t, c.Kubeconfig()).CoreV1().ConfigMaps(ns)
	guest := connect(t, c.KubeconfigFor(t, "guest")).CoreV1().ConfigMaps(ns)
	mark := c.Mark()

	_, err := admin.Create(t.Context(), configMap("a"), metav1.CreateOptions{})
	must(t, err)
	_, err = admin.Create(t.Context(), configMap("b"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(t, err)
	must(t, admin.Delete(t.Context(), "a", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	watch, err := admin.Watch(t.Context(), metav1.ListOptions{})
	must(t, err)
	defer watch.Stop()
	if _, err := guest.Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a user without roles got %v, want Forbidden", err)
	}

	got, err := c.RequestsSince(mark)
	must(t, err)
	want := sandbox.Requests{
		{User: "admin", Verb: "create", Resource: "configmaps", Namespace: ns, Name: "a", Code: 201},
		{User: "admin", Verb: "create", Resource: "configmaps", Namespace: ns, Name: "b", Code: 201, DryRun: true},
		{User: "admin", Verb: "delete", Resource: "configmaps", Namespace: ns, Name: "a", Code: 200, DryRun: true},
		{User: "admin", Verb: "watch", Resource: "configmaps", Namespace: ns, Code: 200},
		{User: "guest", Verb: "get", Resource: "configmaps", Namespace: ns, Name: "a", Code: 403},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(sandbox.Request{}, "URI", "UserAgent")); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
	if writes := got.From("sandbox.test/").Writes(); len(writes) != 1 {
		t.Errorf("writes are %v, want only the first request", writes)
	}
}

func testProxy(t *testing.T, c *sandbox.Cluster) {
	namespaces := connect(t, c.Proxy(t, func(server http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("/", server)
		mux.Handle("/api/v1/namespaces/kube-system", http.NotFoundHandler())
		return mux
	})).CoreV1().Namespaces()

	_, err := namespaces.Get(t.Context(), "default", metav1.GetOptions{})
	must(t, err)
	if _, err := namespaces.Get(t.Context(), "kube-system", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("got %v, want the proxy's own answer", err)
	}
}

func TestLifeOfACluster(t *testing.T) {
	c := sandbox.Unstarted(t, sandbox.Options{ServiceRange: "fd00:10:96::/112"})
	core := connect(t, c.Kubeconfig()).CoreV1()
	if _, err := core.Namespaces().List(t.Context(), metav1.ListOptions{}); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("before the start, got %v, want a refused connection", err)
	}

	must(t, c.Start(t.Context()))
	service, err := core.Services("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})
	must(t, err)
	if service.Spec.ClusterIP != "fd00:10:96::1" {
		t.Errorf("default/kubernetes has %s, want the first address of the range", service.Spec.ClusterIP)
	}
	ns := newNamespace(t, c)

	c.StopAPIServer()
	if _, err := core.Namespaces().Get(t.Context(), ns, metav1.GetOptions{}); err == nil {
		t.Fatal("the stopped server answers")
	}
	must(t, c.StartAPIServer(t.Context()))
	_, err = core.Namespaces().Get(t.Context(), ns, metav1.GetOptions{})
	must(t, err)

	must(t, c.StartControllers(t.Context(), "serviceaccount"))
	if out, err := c.KubectlCommand(t.Context(), "get", "serviceaccount", "default").CombinedOutput(); err != nil {
		t.Errorf("kubectl: %v\n%s", err, out)
	}

	c.Stop()
	if _, err := os.Stat(c.Kubeconfig()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the cluster's files remain: %v", err)
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	err := sandbox.Unstarted(t, sandbox.Options{NodePortRange: "many"}).Start(t.Context())
	if err == nil || !strings.Contains(err.Error(), `invalid argument "many"`) {
		t.Errorf("got %v, want the API server's complaint", err)
	}
}

func guard(namespace string, caBundle []byte) *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:                    "guard.example.com",
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			ClientConfig: registrationv1.WebhookClientConfig{
				Service:  &registrationv1.ServiceReference{Namespace: namespace, Name: "guard"},
				CABundle: caBundle,
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}},
	}
}

func deny(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "the test says no"}}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

// eventuallyFails polls, because the server learns of webhooks and Services through caches.
func eventuallyFails(t *testing.T, try func() error, want string) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = try()
		return last != nil && strings.Contains(last.Error(), want), nil
	})
	if err != nil {
		t.Fatalf("got %v, want an error with %q", last, want)
	}
}

func connect(t *testing.T, kubeconfig string) kubernetes.Interface {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(t, err)
	client, err := kubernetes.NewForConfig(config)
	must(t, err)
	return client
}

func newNamespace(t *testing.T, c *sandbox.Cluster) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "test-" + rand.String(8)}}
	_, err := kubernetes.NewForConfigOrDie(c.Config()).CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	must(t, err)
	return namespace.Name
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
