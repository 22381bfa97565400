package e2e_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"garboard.dev/garboard/test/sealed"
)

// withKey gives a run one age key, and a home and a temporary folder in dir.
func withKey(r *run, identity, dir string) *run {
	r.cmd.Env = append(r.cmd.Env, "SOPS_AGE_KEY="+identity, "HOME="+dir, "XDG_CONFIG_HOME="+dir, "XDG_CACHE_HOME="+dir, "TMPDIR="+dir)
	return r
}

// nowhereOnDisk wants no file below the folders to hold a text.
func nowhereOnDisk(t *testing.T, text string, folders ...string) {
	t.Helper()
	for _, folder := range folders {
		_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				t.Errorf("%s holds a decrypted value", path)
			}
			return nil
		})
	}
}

func TestDecryptedValuesReachOnlyTheCluster(t *testing.T) {
	s, key, home := shared(t), sealed.NewAge(t), t.TempDir()
	seal := func(name, pattern, text string) { s.write(name, key.Encrypt(t, name, pattern, text)) }
	sealAll := func(version string) {
		seal("plain/secret.yaml", sealed.SecretData, "{apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {p: 'CANARY{{"+version+"'}}")
		seal("plain/whole.yaml", "", "{apiVersion: v1, kind: ConfigMap, metadata: {name: whole}, data: {p: CANARY-whole-"+version+"}}")
		seal("vars.yaml", "", "db: {password: CANARY-var-"+version+"}\ndomain: shown.example")
		seal("values.yaml", "", "{password: CANARY-value-"+version+", pin: 480213, mode: s3, enabled: true}")
		seal("gen/s.env", "", "p=CANARY-env-"+version+"\n")
	}
	sealAll("one")
	s.write("var/var.yaml", configMap(`"${vars.domain}"`, `p: "pg://${vars.db.password}@db"`))
	s.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
	s.write("chart/templates/a.yaml", `{{ if and .Values.enabled (eq .Values.mode "s3") }}`+configMap("chosen", `p: "{{ .Values.password }}"`)+"\n{{ end }}",
		configMap("chart", `p: "{{ .Values.password | b64enc }}", pin: "{{ .Values.pin }}", open: visible`))
	s.write("gen/kustomization.yaml", "secretGenerator: [{name: gen, envs: [s.env]}]\nresources: [account.yaml]")
	s.write("gen/account.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: gen}, imagePullSecrets: [{name: gen}]}")
	list := func(public string) string {
		return s.list(`varsFiles: [vars.yaml]
addons:
- {name: plain, namespace: NS, source: {path: plain}, template: true}
- {name: var, namespace: NS, source: {path: var}, publicVars: [` + public + `]}
- {name: chart, namespace: NS, source: {path: chart}, valuesFiles: [values.yaml]}
- {name: gen, namespace: NS, source: {path: gen}}
`)
	}
	opened := func(args ...string) *run { return withKey(s.garboard(append(args, s.dir)...), key.Identity, home) }
	hidden := []string{"CANARY", base64.StdEncoding.EncodeToString([]byte("CANARY")), "480213"}

	s.writesNothing(withKey(s.garboard("apply", list("")), sealed.NewAge(t).Identity, home), 1).
		says("secret.yaml:1: this is encrypted with SOPS, and none of its keys is at hand: "+key.ToString(), "values.yaml:1", "s.env:1", "vars.yaml:1", "SOPS_AGE_KEY_FILE")
	s.writesNothing(opened("apply"), 1).says("var.yaml:1", "publicVars").neverSays("shown.example")
	list("domain")
	opened("render").exits(0).says("open: visible", "name: shown.example", "- name: gen-").neverSays(hidden...)
	opened("diff", "-o", "json").exits(1).neverSays(hidden...)
	opened("apply").exits(0).neverSays(hidden...)
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	s.wantField("secrets/plain", "data p", encoded("CANARY{{one"))
	s.wantField("configmaps/whole", "data p", "CANARY-whole-one")
	s.wantField("configmaps/shown.example", "data p", "pg://CANARY-var-one@db")
	s.wantField("configmaps/chosen", "data p", "CANARY-value-one")
	s.wantField("configmaps/chart", "data pin", "480213")
	s.wantField("secrets/"+s.field("serviceaccounts/gen", "imagePullSecrets 0 name"), "data p", encoded("CANARY-env-one"))
	s.writesNothing(opened("apply"), 0)

	sealAll("two")
	opened("diff").exits(1).says("Secret "+s.name+"/plain: would be updated", "/chosen: would be updated", "would be pruned").neverSays(hidden...)
	opened("apply").exits(0).neverSays(hidden...)
	s.wantField("secrets/plain", "data p", encoded("CANARY{{two"))
	if inventories := s.kubectl("get", "configmaps", "-n", "records-"+s.name, "-o", "yaml"); strings.Contains(inventories, "CANARY") {
		t.Error("an inventory holds a decrypted value")
	}
	nowhereOnDisk(t, "CANARY", home, s.dir)
}

func TestFileForSomethingElseToDecryptStaysEncrypted(t *testing.T) {
	s, key := shared(t), sealed.NewAge(t)
	encrypted := key.Encrypt(t, "a.yaml", "", "p: CANARY")
	s.write("app/base/a.yaml", encrypted)
	s.write("app/base/kustomization.yaml", "configMapGenerator: [{name: a, files: [a.yaml], options: {disableNameSuffixHash: true}}]")
	s.write("app/allow.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {garboard.dev/allow-ciphertext: "true"}}}`)
	s.write("app/kustomization.yaml", "{resources: [base], patches: [{path: allow.yaml}]}")
	withKey(s.garboard("apply", s.one("")), key.Identity, t.TempDir()).exits(0)
	if got := s.field("configmaps/a", "data a.yaml"); !strings.Contains(got, "ENC[") || strings.Contains(got, "CANARY") {
		t.Errorf("the ConfigMap holds %q", got)
	}
}

func TestSetTakesItsKeyFromASecret(t *testing.T) {
	f, key, disk := inFleet(t), sealed.NewAge(t), t.TempDir()
	f.register("a", f.a, "")
	controller := command(t, "controller", "--kubeconfig", f.KubeconfigFor(t, controllerUser), "-n", f.name)
	withKey(controller, key.Identity, disk).start()
	t.Cleanup(func() { _ = controller.cmd.Wait() })
	app := key.Encrypt(t, "a.yaml", sealed.SecretData, strings.ReplaceAll(configMap("app", "k: CANARY-one"), "NS", f.name))
	f.put(sourceOf("app", namespace, app), addonSet("base", "{name: app, source: {configMap: {name: app}}}", "decryption: {secretRef: {name: keys}}"))
	f.awaitSet("base", "SourceError", "none of its keys is at hand", "Secret "+f.name+"/keys does not exist", "decryption.secretRef")
	f.a.lacks("namespaces/NS")

	f.put(manifest("v1", "Secret", "keys", fmt.Sprintf("stringData: {age.agekey: %q}", key.Identity)))
	f.awaitSet("base", "Ready")
	f.a.wantField("configmap/app", "data k", "CANARY-one")
	nowhereOnDisk(t, "CANARY", disk)
	if told := f.kubectl("get", "addonsets,addonbindings,events", "-o", "yaml") + controller.output(); strings.Contains(told, "CANARY") {
		t.Errorf("a decrypted value is shown in\n%s", told)
	}
}
