package e2e_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"garboard.dev/garboard/test/remote"
	"garboard.dev/garboard/test/testenv"
)

// upstream stands in for the hosts that examples/team names.
type upstream struct {
	t      *testing.T
	charts *remote.Helm
	files  *remote.Files
	proxy  *httptest.Server
}

func startUpstream(t *testing.T) *upstream {
	u := &upstream{t: t, charts: remote.NewHelm(t), files: remote.NewFiles(t)}
	u.files.Put("monitoring.yaml", []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: alerts}}\n"))
	u.publish("1.4.0")
	u.publish("2.0.0")
	hosts := map[string]string{"charts.example.com:443": u.charts.Host, "downloads.example.com:443": u.files.Host}
	u.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server, err := new(net.Dialer).DialContext(r.Context(), "tcp", hosts[r.Host])
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	t.Cleanup(u.proxy.Close)
	return u
}

// publish stores the chart without compression, so that its checksum in the lock does not depend on Go's release.
func (u *upstream) publish(version string) {
	packed := remote.Tree{"templates/web.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {summary: "{{ .Chart.Version }} with {{ .Values.workers }} in {{ join "," .Values.zones }}", database: "{{ .Values.database }}"}
`}.Chart(u.t, "web", version)
	var stored bytes.Buffer
	archive, _ := gzip.NewReader(bytes.NewReader(packed))
	writer, _ := gzip.NewWriterLevel(&stored, gzip.NoCompression)
	_, _ = io.Copy(writer, archive)
	_ = writer.Close()
	u.charts.Put(version+".tgz", stored.Bytes())
	u.charts.List("web", version, version+".tgz", remote.SHA256(stored.Bytes()))
}

func (u *upstream) stop() {
	u.proxy.Close()
	u.charts.Close()
	u.files.Close()
}

// contexts returns a kubeconfig that has a context for each cluster, and no current one.
func contexts(t *testing.T, clusters map[string]*story) string {
	all := api.NewConfig()
	for name, s := range clusters {
		own, err := clientcmd.LoadFromFile(s.ownKubeconfig())
		s.must(err)
		current := own.Contexts[own.CurrentContext]
		all.Clusters[name], all.AuthInfos[name] = own.Clusters[current.Cluster], own.AuthInfos[current.AuthInfo]
		all.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(*all, path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTeamExampleOnTwoClustersAndFromItsVendoredCopy(t *testing.T) {
	f, servers := inFleet(t), startUpstream(t)
	staging, prod, isolated := f.a, f.b, f.c
	repository := filepath.Join(t.TempDir(), "team")
	f.must(os.CopyFS(repository, os.DirFS(testenv.Root(t, "examples", "team"))))
	kubeconfig := contexts(t, map[string]*story{"staging": staging, "prod": prod, "isolated": isolated})
	trust := servers.charts.Env("")
	// Each run has an empty cache. One that asks a server goes through the proxy, and so stays on loopback.
	garboard := func(args ...string) *run {
		r := command(t, args...)
		r.cmd.Dir = repository
		r.cmd.Env = append(slices.Clone(trust), "GARBOARD_CACHE="+t.TempDir(), "HTTPS_PROXY="+servers.proxy.URL, "KUBECONFIG="+kubeconfig, "SOPS_AGE_KEY_FILE=example.agekey")
		return r
	}
	records := "--inventory-namespace=records-" + f.name
	hasProduction := func(s *story) {
		t.Helper()
		s.wantField("configmaps/shop/storefront", "data", `{"database":"postgres://shop:example-prod-password@db/shop","summary":"1.4.0 with 8 in a,b"}`)
		s.wantField("secrets/shop/payments", "data token", base64.StdEncoding.EncodeToString([]byte("example-payments-token")))
		s.wantField("namespaces/shop", "metadata labels tier", "large")
		s.has("configmaps/monitoring/alerts")
	}

	servers.publish("1.5.0")
	garboard("lock").exits(0).says("is unchanged, and pins 3 sources")
	garboard("diff", "--env", "prod", "-o", "markdown", records).exits(1).
		says("### Garboard: ", "| `monitoring` |", "<code>web: ConfigMap shop/storefront</code>", "1.4.0 with 8").neverSays("example-prod", "example-payments")
	garboard("apply", "--env", "staging", records).exits(0)
	garboard("apply", "--env", "prod", records).exits(0)
	staging.wantField("configmaps/shop/storefront", "data", `{"database":"postgres://shop:example-staging-password@db/shop","summary":"2.0.0 with 1 in a"}`)
	staging.lacks("configmaps/monitoring/alerts")
	hasProduction(prod)
	prod.writesNothing(garboard("apply", "--env", "staging", "--context", "prod", records), 1).says("this cluster has environment prod")

	garboard("vendor").exits(0)
	servers.stop()
	carried := filepath.Join(t.TempDir(), "carried")
	f.must(os.CopyFS(carried, os.DirFS(repository)))
	f.must(os.RemoveAll(filepath.Join(repository, "garboard.vendor")))
	garboard("diff", "--env", "prod", "-o", "markdown", records).exits(2).says("### Garboard: the diff failed")
	repository = carried
	staging.writesNothing(garboard("apply", "--env", "staging", records), 0)
	prod.writesNothing(garboard("apply", "--env", "prod", records), 0)
	garboard("apply", "--env", "prod", "--context", "isolated", records).exits(0)
	hasProduction(isolated)
	garboard("diff", "--env", "prod", "-o", "markdown", records).exits(0).says("no changes")
	nowhereOnDisk(t, "example-prod-password", carried)
}
