package lock_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/lock"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/test/remote"
)

// project has an add-on from each kind of server. Each source holds the file a.yaml.
type project struct {
	t        *testing.T
	dir      string
	files    *remote.Files
	repo     *remote.Git
	registry *remote.Registry
	charts   *remote.Helm
	sources  map[string]v1alpha1.Source
}

func newProject(t *testing.T) *project {
	p := &project{t: t, dir: t.TempDir(), files: remote.NewFiles(t), repo: remote.NewGit(t), registry: remote.NewRegistry(t), charts: remote.NewHelm(t)}
	remote.Setenv(t, p.files.Env(""))
	p.sources = map[string]v1alpha1.Source{
		"url":       {URL: p.files.URL + "/app.tgz?token=" + remote.Token},
		"git":       {Git: &v1alpha1.GitSource{URL: p.repo.Repo, Ref: "main", Path: "app"}},
		"oci":       {OCI: &v1alpha1.OCISource{URL: p.registry.Repo + "/app:stable"}},
		"chart":     {Helm: &v1alpha1.HelmSource{Repo: p.charts.URL, Chart: "app", Version: "^1"}},
		"twin":      {Helm: &v1alpha1.HelmSource{Repo: p.charts.URL, Chart: "app", Version: "^1"}},
		"oci-chart": {Helm: &v1alpha1.HelmSource{Repo: p.registry.Repo, Chart: "chart"}},
	}
	p.publish("1")
	return p
}

func (p *project) publish(content string) {
	tree := remote.Tree{"a.yaml": content}
	p.files.Put("app.tgz", tree.Archive(p.t, "top/"))
	remote.Tree{"app/._odd": "", "real.yaml": content}.Write(p.t, p.repo.Dir)
	_ = os.Symlink("../real.yaml", filepath.Join(p.repo.Dir, "app/a.yaml")) // It is there after the first time.
	p.repo.Commit(nil)
	p.registry.Push("app", "stable", tree)
	p.registry.PushChart("chart", "1.0."+content, tree)
	p.charts.PushChart("app", "1.0."+content, tree)
}

func (p *project) stopServers() {
	for _, server := range []*remote.Server{p.files.Server, p.repo.Server, p.registry.Server, p.charts.Server} {
		server.Close()
	}
}

func (p *project) emptyCache() { p.t.Setenv("GARBOARD_CACHE", p.t.TempDir()) }

func (p *project) open() *lock.Lock {
	p.t.Helper()
	l, problems := lock.Open(p.t.Context(), p.dir)
	if len(problems) > 0 {
		p.t.Fatal(problems)
	}
	return l
}

// lock moves the add-ons whose names are in moving, and returns the changes.
func (p *project) lock(vendor bool, moving string) string {
	p.t.Helper()
	update := &lock.Update{From: p.open(), Servers: &fetch.Fetcher{}, Moves: func(addon string) bool { return strings.Contains(" "+moving+" ", " "+addon+" ") }}
	for name, s := range p.sources {
		if _, problem := update.For(name).Fetch(p.t.Context(), s); problem != nil {
			p.t.Fatal(problem)
		}
	}
	if err := update.Save(p.t.Context(), vendor); err != nil {
		p.t.Fatal(err)
	}
	return strings.Join(phrase.Strings(lock.Changes(update.From.Pins, update.Pins())), "\n")
}

// read returns what an add-on's file holds under the lock, or the error.
func (p *project) read(addon string) string {
	fetched, problem := p.open().For(addon, &fetch.Fetcher{}).Fetch(p.t.Context(), p.sources[addon])
	if problem != nil {
		return problem.Error()
	}
	data, err := os.ReadFile(filepath.Join(fetched.Path, "a.yaml"))
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func (p *project) wantAll(content string) {
	p.t.Helper()
	for addon := range p.sources {
		if got := p.read(addon); got != content {
			p.t.Errorf("%s gives %q, want %q", addon, got, content)
		}
	}
}

func (p *project) copies() []string {
	names, _ := filepath.Glob(filepath.Join(p.dir, lock.VendorName, "*"))
	return names
}

func wantIn(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %q, want %q in it", got, part)
		}
	}
}

func TestLockedSourcesStayWhileTheirServersMoveOn(t *testing.T) {
	p := newProject(t)
	p.lock(false, "")
	p.publish("2")
	if changes := p.lock(false, ""); changes != "" {
		t.Errorf("locking again changed %s", changes)
	}
	p.wantAll("1")
	if text := string(p.open().Pins.Encode()); strings.Contains(text, remote.Token) {
		t.Errorf("the lock holds a token:\n%s", text)
	}

	p.emptyCache()
	wantIn(t, p.read("url"), "which garboard.lock states", "garboard lock --update url")
	delete(p.sources, "url")
	p.wantAll("1")
	p.stopServers()
	p.wantAll("1")
}

func TestUpdateMovesOnlyTheAddonsNamed(t *testing.T) {
	p := newProject(t)
	p.lock(false, "")
	p.publish("2")
	if got, want := p.lock(false, "chart"), "chart: chart app ^1 from "+p.charts.URL+": 1.0.1 -> 1.0.2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if moved, twin := p.read("chart"), p.read("twin"); moved != "2" || twin != "1" {
		t.Errorf("chart gives %q and its twin %q", moved, twin)
	}
	wantIn(t, p.lock(false, "url git oci twin oci-chart"), " -> "+p.repo.Run("rev-parse", "HEAD")[:12], "app:stable: sha256:")
	p.wantAll("2")
}

func TestAnEditedSourceNeedsANewPin(t *testing.T) {
	p := newProject(t)
	p.lock(false, "")
	p.publish("2")
	p.registry.Push("app", "next", remote.Tree{"a.yaml": "3"})
	p.sources["chart"].Helm.Version = "1.0.2"
	p.sources["oci"].OCI.URL = p.registry.Repo + "/app:next"
	delete(p.sources, "twin")
	wantIn(t, p.read("chart"), "garboard.lock does not pin chart app 1.0.2", "Run `garboard lock`")
	changes := p.lock(false, "")
	wantIn(t, changes, "1.0.1 -> 1.0.2", "app:next: sha256:", "twin: chart app ^1 from "+p.charts.URL+": no longer used")
	if lines := strings.Count(changes, "\n") + 1; lines != 3 {
		t.Errorf("%d changes, want 3:\n%s", lines, changes)
	}
}

func TestVendoredSourcesNeedNoServerAndNoCache(t *testing.T) {
	p := newProject(t)
	p.lock(true, "")
	remote.Tree{"README": "ours"}.Write(t, filepath.Join(p.dir, lock.VendorName))
	p.publish("2")
	p.lock(false, "url git oci chart twin oci-chart")
	if got := p.copies(); len(got) != 6 || filepath.Base(got[0]) != "README" {
		t.Errorf("want a README and five copies, with none left from before: %v", got)
	}
	p.stopServers()
	p.emptyCache()
	p.wantAll("2")
	if changes := p.lock(true, ""); changes != "" {
		t.Errorf("vendoring again changed %s", changes)
	}
}

func TestAWrongCopyIsRefusedAndMadeAgain(t *testing.T) {
	p := newProject(t)
	p.lock(true, "")
	name, _ := filepath.Glob(filepath.Join(p.dir, lock.VendorName, "addons.git_*"))
	sound, err := os.ReadFile(name[0])
	if err != nil {
		t.Fatal(err)
	}
	for want, content := range map[string][]byte{
		"other files than those that were pinned": remote.Tree{"source.json": `{"version": 1}`, "files/app/a.yaml": "forged"}.Archive(t, ""),
		"a newer Garboard wrote it":               remote.Tree{"source.json": `{"version": 2}`}.Archive(t, ""),
		"the archive is damaged":                  sound[:len(sound)/2],
		"leads out of the source":                 remote.Tree{"files/../../a.yaml": "1"}.Archive(t, ""),
	} {
		remote.Tree{filepath.Base(name[0]): string(content)}.Write(t, filepath.Dir(name[0]))
		wantIn(t, p.read("git"), want)
		p.lock(true, "")
		p.wantAll("1")
	}
	if err := os.Remove(name[0]); err != nil {
		t.Fatal(err)
	}
	wantIn(t, p.read("git"), "garboard.vendor has no copy of "+p.repo.Repo+" at main")
}
