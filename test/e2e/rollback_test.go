package e2e_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRollbackKeepsAnObjectThatHadMovedFromAnotherAddon(t *testing.T) {
	s := shared(t)
	s.write("a/a.yaml", namespace, configMap("a", ""))
	s.write("a/moved.yaml", configMap("moved", ""))
	s.write("b/b.yaml", configMap("b", ""))
	list := s.list("addons: [{name: a, source: {path: a}}, {name: b, source: {path: b}}]")
	s.garboard("apply", list).exits(0)
	uid := s.uid("configmaps/moved")
	s.must(os.Rename(filepath.Join(s.dir, "a/moved.yaml"), filepath.Join(s.dir, "b/moved.yaml")))
	s.write("b/new.yaml", configMap("new", ""))
	s.garboard("apply", list).exits(0)

	s.garboard("rollback", "b").exits(0).says("it was there before the release that is undone")
	s.lacks("configmaps/new")
	s.garboard("rollback", "a").exits(0)
	want(t, "the UID", s.uid("configmaps/moved"), uid)
}

func TestUpgradeThatHasOnlyWaitedIsNotRolledBack(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	apply := func(version string) *run {
		s.write("db/all.yaml", namespace, configMap("db", "v: "+version), hookJob("check", "post-upgrade", ""))
		s.write("web/all.yaml", configMap("web", "v: "+version), hookJob("down", "pre-rollback", ""))
		return s.garboard("apply", "--rollback-on-failure", s.list("addons: [{name: db, source: {path: db}}, {name: web, source: {path: web}, dependsOn: [db]}]"))
	}
	apply("one").exits(0)
	jobs.fail("check")
	apply("two").exits(1).says("the upgrade of add-on db has failed, and is rolled back")
	want(t, "the Jobs", jobs.take(), "check")
	s.wantField("configmaps/db", "data v", "one")
	s.wantField("configmaps/web", "data v", "one")
}

func TestRollbackWaitsForAMigrationThatIsAtWork(t *testing.T) {
	s := shared(t)
	source := func(version string) string {
		return docs(namespace, configMap("main", "v: "+version), hookJob("up", "pre-upgrade", ""), hookJob("down", "pre-rollback", ""))
	}
	s.apply(source("one")).exits(0)
	s.apply(source("two")).until(s.waitsFor("up")).interrupt().exits(3)
	s.patch("kube-controller-manager", "jobs/up", `{"status": {"active": 1, "ready": 1, "startTime": "2026-01-01T00:00:00Z"}}`, "status")
	r := s.garboard("rollback", s.name).until("a hook of release 2, to end")
	s.lacks("jobs/down")
	s.remove("jobs/up")
	r.until(s.waitsFor("down"))
	s.completeJob("down")
	r.exits(0)
}

func TestRollbackSkipsNoReleaseUnasked(t *testing.T) {
	s := shared(t)
	source := func(version string) string { return docs(namespace, configMap("main", "v: "+version)) }
	s.apply(source("one")).exits(0)
	s.garboard("rollback", s.name).exits(1).says("no release before 1", "Apply the source")
	const list = "secrets/records-NS/garboard.NS.history"
	first := s.field(list, "data")
	s.apply(source("two")).exits(0)
	s.patch("admin", list, `{"data": `+first+`}`)
	s.apply(source("three")).exits(0)
	s.writesNothing(s.garboard("rollback", s.name), 1).says("release 2 of add-on " + s.name + " is not in its history")
}
