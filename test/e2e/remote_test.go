package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
)

// origin is a server with an add-on on it.
type origin struct {
	*remote.Server
	// publish puts a version there, and returns the source that names it and one whose checksum is wrong.
	publish func(version int, files remote.Tree) (source, tampered string)
	// content is in the path of the requests for the content itself.
	content string
}

func origins() map[string]func(*testing.T) origin {
	wrong := strings.Repeat("0", 64)
	return map[string]func(*testing.T) origin{
		"https": func(t *testing.T) origin {
			server := remote.NewFiles(t)
			return origin{server.Server, func(version int, files remote.Tree) (string, string) {
				archive := files.Archive(t, "")
				address := server.Put(fmt.Sprint(version, ".tar.gz"), archive)
				return fmt.Sprintf("{url: %q, sha256: %q}", address, remote.SHA256(archive)), fmt.Sprintf("{url: %q, sha256: %q}", address, wrong)
			}, ".tar.gz"}
		},
		"git": func(t *testing.T) origin {
			server := remote.NewGit(t)
			return origin{server.Server, func(_ int, files remote.Tree) (string, string) {
				server.Commit(files)
				const source = "{git: {url: %q, ref: %q, path: templates}}"
				return fmt.Sprintf(source, server.Repo, "main"), fmt.Sprintf(source, server.Repo, strings.Repeat("1", 40))
			}, "git-upload-pack"}
		},
		"oci": func(t *testing.T) origin {
			server := remote.NewRegistry(t)
			return origin{server.Server, func(_ int, files remote.Tree) (string, string) {
				server.Push("app", "stable", files)
				return fmt.Sprintf(`{oci: {url: "%s/app:stable"}}`, server.Repo), fmt.Sprintf(`{oci: {url: "%s/app@sha256:%s"}}`, server.Repo, wrong)
			}, "/blobs/"}
		},
		"helm": func(t *testing.T) origin {
			server := remote.NewHelm(t)
			return origin{server.Server, func(version int, files remote.Tree) (string, string) {
				number := fmt.Sprint("1.0.", version)
				server.PushChart("app", number, files)
				server.List("forged", number, "app-"+number+".tgz", wrong)
				const source = `{helm: {repo: %q, chart: %s, version: "^1"}}`
				return fmt.Sprintf(source, server.URL, "app"), fmt.Sprintf(source, server.URL, "forged")
			}, ".tgz"}
		},
		"helm-oci": func(t *testing.T) origin {
			server := remote.NewRegistry(t)
			return origin{server.Server, func(version int, files remote.Tree) (string, string) {
				number := fmt.Sprint("1.0.", version)
				server.PushChart("app", number, files)
				const source = `{helm: {repo: %q, chart: app, version: %q}}`
				return fmt.Sprintf(source, server.Repo, "^1"), fmt.Sprintf(source, server.Repo, number+"@sha256:"+wrong)
			}, "/blobs/"}
		},
	}
}

func TestRemoteFaultPrunesNothing(t *testing.T) {
	t.Parallel()
	for name, start := range origins() {
		t.Run(name, func(t *testing.T) {
			s, o := shared(t), start(t)
			o.RequireLogin()
			apply := func(source, password string) *run {
				r := s.garboard("apply", s.list("addons:\n- {name: NS, namespace: NS, source: "+source+"}\n"))
				r.cmd.Env = o.Env(password)
				return r
			}
			holding := func(names ...string) remote.Tree {
				var all []string
				for _, name := range names {
					all = append(all, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}}\n")
				}
				return remote.Tree{"templates/all.yaml": docs(all...)}
			}
			source, _ := o.publish(1, holding("a", "b", "c"))
			apply(source, remote.Password).exits(0).says("4 created")

			source, tampered := o.publish(2, holding("a", "b"))
			s.writesNothing(apply(source, "wrong-password"), 1).says("garboard.yaml:4", "access was refused").neverSays("wrong-password")
			s.writesNothing(apply(source, ""), 1).says("access was refused")
			s.writesNothing(apply(tampered, remote.Password), 1).says("garboard.yaml:4").neverSays(remote.Password)
			o.Cut(o.content)
			s.writesNothing(apply(source, remote.Password), 1).says("the connection was cut")
			s.has("configmaps/c")

			o.Mend()
			apply(source, remote.Password).exits(0).says("1 pruned")
			s.lacks("configmaps/c")
		})
	}
}
