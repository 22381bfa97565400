package e2e_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestReleaseConcurrentVersionsMix(t *testing.T) {
	s := shared(t)
	s.as("admin", namespace)
	source := func(version string) string {
		return strings.ReplaceAll(docs(configMaps(30), configMap("only-"+version, "k: v")), "k: v", "k: "+version)
	}
	for round := range 3 {
		a, b := s.apply(source(fmt.Sprint("a", round))).start(), s.apply(source(fmt.Sprint("b", round))).start()
		a.exits(0)
		b.exits(0)
		values := strings.Fields(s.kubectl("get", "configmaps", "-o", "jsonpath={.items[*].data.k}"))
		want(t, "the values", strings.Join(values, ""), strings.Repeat(values[0], 31))
	}
}

func TestSecondRunWaitsAndNamesTheFirst(t *testing.T) {
	s := shared(t)
	source := func(version string) string {
		return docs(namespace, configMap("main", "v: "+version), hookJob("init", "pre-install", ""))
	}
	first := s.apply(source("one")).until(s.waitsFor("init"))
	second := s.apply(source("two")).until(fmt.Sprintf("(process %d) is changing add-on %s", first.cmd.Process.Pid, s.name))
	// Neither of these has to wait.
	s.diff(source("two")).exits(1)
	s.garboard("status").exits(3)
	s.completeJob("init")
	first.exits(0)
	second.exits(0)
	s.wantField("configmaps/main", "data v", "two")
	want(t, "the history", s.releases(), "1 install deployed, 2 upgrade deployed")
}

func TestLockOfAKilledRunOnAnotherMachineRunsOut(t *testing.T) {
	s := shared(t)
	s.apply(docs(namespace, configMap("main", "v: one"))).exits(0)
	const inventory = "configmaps/records-NS/garboard.NS"
	lock := func(renewed time.Time) {
		s.patch("other", inventory, fmt.Sprintf(`{"data": {"lock": "{\"who\": \"ci@runner\", \"pid\": 1, \"renewed\": %d}"}}`, renewed.Unix()))
	}
	lock(time.Now().Add(-time.Hour))
	s.apply(docs(namespace, configMap("main", "v: two"))).exits(0).neverSays("its turn")
	// Its clock is far ahead.
	lock(time.Now().Add(time.Hour))
	s.apply(docs(namespace, configMap("main", "v: three"))).exits(0).says("ci@runner (process 1) is changing")
	s.wantField(inventory, "data lock", "null")
}

func TestRunThatHasLostItsLockStartsOver(t *testing.T) {
	s := shared(t)
	source := func(version string) string {
		return docs(namespace, configMap("main", "v: "+version), hookJob("init", "pre-install", ""))
	}
	first := s.apply(source("one")).until(s.waitsFor("init"))
	s.patch("other", "configmaps/records-NS/garboard.NS", fmt.Sprintf(`{"data": {"lock": "{\"who\": \"ci@runner\", \"pid\": 1, \"renewed\": %d}"}}`, time.Now().Unix()))
	first.until("ci@runner (process 1) is changing")
	s.completeJob("init")
	s.lacks("configmaps/main")
	s.patch("other", "configmaps/records-NS/garboard.NS", `{"data": {"lock": null}}`)
	first.exits(0)
}

func TestPausedRunUndoesNoLaterRelease(t *testing.T) {
	s := shared(t)
	source := func(version string) string {
		return docs(namespace, configMap("main", "v: "+version), hookJob("init", "pre-install", ""))
	}
	first := s.apply(source("one")).until(s.waitsFor("init"))
	s.must(first.cmd.Process.Signal(syscall.SIGSTOP))
	s.patch("other", "configmaps/records-NS/garboard.NS", `{"data": {"lock": null}}`)
	s.apply(docs(namespace, configMap("main", "v: two"))).exits(0)
	s.must(first.cmd.Process.Signal(syscall.SIGCONT))
	first.exits(1).says("has made release 2", "which this run would undo")
	s.wantField("configmaps/main", "data v", "two")
}

func TestReleaseWatchPrunesNewerApply(t *testing.T) {
	s := shared(t)
	older, newer := docs(namespace, configMap("main", "v: one")), docs(namespace, configMap("main", "v: two"), configMap("added", ""))
	watch := s.apply(older, "--watch").until("Watching for changes")
	s.apply(newer).exits(0)
	watch.exits(1).says("has made release 2 of add-on " + s.name + ", which this run would undo")
	s.wantField("configmaps/main", "data v", "two")
	s.has("configmaps/added")

	watch = s.apply(newer, "--watch").until("Watching for changes")
	s.garboard("delete", "--yes", s.name).exits(0)
	watch.exits(1).says("someone has deleted add-on")
	s.lacks("configmaps/main")
}
