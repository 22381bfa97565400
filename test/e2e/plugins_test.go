package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestOnlyTheOperatorAllowsCredentialPlugins(t *testing.T) {
	f := inFleet(t)
	tokenLine := regexp.MustCompile(`token: .*`)
	calls := filepath.Join(f.dir, "calls")
	// It prints the file of its last argument.
	program := func(name string) string {
		path := f.write(name, fmt.Sprintf("#!/bin/sh\necho \"%s $* $EXTRA\" >> %s\ncat %s/$3\n", name, calls, f.dir))
		f.must(os.Chmod(path, 0o700))
		return path
	}
	credential := func(token string) string {
		return fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": %q}}`, token)
	}
	tokenOf := func(s *story) string { return tokenLine.FindString(f.read(s.Kubeconfig()))[len("token: "):] }
	register := func(name string, s *story, exec string) {
		kubeconfig := tokenLine.ReplaceAllString(f.read(s.Kubeconfig()), "exec: {apiVersion: client.authentication.k8s.io/v1beta1, "+exec+"}")
		f.put(f.entry(name, f.write(name+".kubeconfig", kubeconfig), ""))
	}
	allowed := "--credential-plugin=other," + f.name + ":" + program("cloud") + " token {namespace} {name}"
	controller := f.controller(allowed, "--credential-plugin=other:"+program("theirs")+" token x a")

	f.write("a", credential(tokenOf(f.a)))
	f.write("b", credential("revoked"))
	f.write("garbled", "hunter2-token")
	register("a", f.a, "command: /usr/local/bin/cloud, args: [token, NS, a]")
	register("b", f.b, "command: cloud")
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitVersions("1 - -")
	f.awaitBinding("base", "b", "Unreachable")
	// A token that is refused is asked for again.
	f.write("b", credential(tokenOf(f.b)))
	f.awaitVersions("1 1 -")
	f.fleet("diff", f.path(version("2"))).exits(2).says("--credential-plugin does not allow")
	f.fleet("diff", f.path(version("2")), allowed).exits(1).says("on 2 clusters: a, b")

	for name, c := range map[string]struct{ exec, cause string }{
		"borrowed": {"command: cloud, args: [token, NS, a]", "other than those of"},
		"with-env": {"command: cloud, env: [{name: EXTRA, value: smuggled}]", "other than those of"},
		"foreign":  {"command: theirs", "does not allow in this namespace"},
		"own-path": {"command: " + program("own"), "does not allow in this namespace"},
		"failing":  {"command: cloud", "the credential plugin cloud failed with exit status 1"},
		"garbled":  {"command: cloud", "printed no ExecCredential"},
	} {
		register(name, f.c, c.exec)
		f.awaitBinding("base", name, "Unreachable", c.cause)
	}
	called := f.read(calls)
	for _, never := range []string{"theirs", "own ", "smuggled", "borrowed", "with-env"} {
		want(t, "whether a plugin was run with "+never, strings.Contains(called, never), false)
	}
	want(t, "the runs for a: the controller's and the preview's", strings.Count(called, f.name+" a "), 2)
	f.fleet("status").exits(1).neverSays("hunter2", tokenOf(f.a))
	controller.interrupt().exits(0).neverSays("hunter2", tokenOf(f.a))

	for flag, cause := range map[string]string{
		"cloud token": "names of namespaces", "*:cloud": "names of namespaces", "a:/no/such/plugin": "no such file", "a:sh -c 'x'": "no quotes", "a:sh {cluster}": "only {namespace} and {name}",
	} {
		command(t, "controller", "--credential-plugin", flag).exits(2).says(cause)
	}
}
