package e2e_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"garboard.dev/garboard/test/testenv"
)

// dashboard is a running `garboard dashboard`.
type dashboard struct {
	*run
	url string
}

func startDashboard(t *testing.T, kubeconfig string, flags ...string) dashboard {
	t.Helper()
	r := command(t, slices.Concat([]string{"dashboard", "--kubeconfig", kubeconfig, "--listen", "127.0.0.1:0"}, flags)...)
	t.Cleanup(func() { _ = r.cmd.Wait() })
	r.until("until Ctrl-C")
	return dashboard{r, regexp.MustCompile(`http://\S+`).FindString(r.stdout.String())}
}

// overhear collects all that a page would be sent, an update to a line.
func (d dashboard) overhear() *buffer {
	d.t.Helper()
	request, _ := http.NewRequestWithContext(d.t.Context(), http.MethodGet, d.url+"events", nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		d.t.Fatal(err)
	}
	heard := &buffer{}
	var reading sync.WaitGroup
	d.t.Cleanup(reading.Wait)
	reading.Go(func() {
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		for lines.Buffer(nil, 1<<26); lines.Scan(); {
			if update, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				fmt.Fprintln(heard, update)
			}
		}
	})
	return heard
}

func (d dashboard) awaitHeard(heard *buffer, texts ...string) {
	d.t.Helper()
	if !soon(func() bool { return holdsAll(heard.String(), texts) }) {
		d.t.Fatalf("the page was never sent %q, but\n%s", texts, heard)
	}
}

// neverSent proves something only after awaitHeard has found what the secrets would have come with.
func (d dashboard) neverSent(heard *buffer, secrets ...string) {
	d.t.Helper()
	for _, secret := range secrets {
		want(d.t, "whether the page was sent "+secret, strings.Contains(heard.String(), secret), false)
	}
}

// tab is a page in a headless Chromium of its own. A script's error, or a breach of the page's policy, fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func (d dashboard) open() tab {
	t := d.t
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		listening.Wait()
	})
	p := tab{t, ctx}
	p.do(chromedp.EmulateViewport(1440, 800))
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			// Some tests stop the server.
			if err == nil && !strings.Contains(message.String(), "net::ERR_") {
				t.Errorf("the browser said: %s", message)
			}
		}
	})
	p.prefer("light")
	p.do(chromedp.Navigate(d.url))
	return p
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func (p tab) eval(script string, args ...any) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(script, args...)+")"))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

// text is what the matching elements show, on one line.
func (p tab) text(selector string) string {
	p.t.Helper()
	return strings.Join(strings.Fields(p.eval(`[...document.querySelectorAll(%q)].map((e) => e.innerText).join(' ')`, selector)), " ")
}

func (p tab) shows(selector string, texts ...string) {
	p.t.Helper()
	if !soon(func() bool { return holdsAll(p.text(selector), texts) }) {
		p.t.Fatalf("%s shows %q, want %q in it", selector, p.text(selector), texts)
	}
}

func (p tab) showsOnly(selector, text string) {
	p.t.Helper()
	if !soon(func() bool { return p.text(selector) == text }) {
		p.t.Fatalf("%s shows %q, want %q", selector, p.text(selector), text)
	}
}

func (p tab) click(selector string) {
	p.t.Helper()
	eventually(p.t, selector+" is on the page", func() bool { return p.eval(`document.querySelector(%q)`, selector) != "null" })
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func (p tab) focus(selector string) {
	p.t.Helper()
	eventually(p.t, selector+" is on the page", func() bool { return p.eval(`document.querySelector(%q)`, selector) != "null" })
	p.eval(`document.querySelector(%q).focus()`, selector)
}

// press sends a key's text with the key, as a keyboard does. chromedp sends it apart, so that a page cannot prevent it.
func (p tab) press(keys ...string) {
	p.t.Helper()
	for _, key := range strings.Join(keys, "") {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		p.do(call(input.DispatchKeyEvent, *events[0]), call(input.DispatchKeyEvent, *events[len(events)-1]))
	}
}

func call[P, R any](command cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, command, params)
		return err
	})
}

func (p tab) prefer(scheme string) {
	p.t.Helper()
	p.do(call(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
}

// picture saves the page in light and in dark, if GARBOARD_SCREENSHOTS names a folder.
func (p tab) picture(name string) {
	p.t.Helper()
	folder := os.Getenv("GARBOARD_SCREENSHOTS")
	if folder == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		p.prefer(scheme)
		image, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), image, 0o600)
		}
		if err != nil {
			p.t.Fatal(err)
		}
	}
}

const rowNames = "#rows [role=rowheader]"

func rowOf(name string) string {
	return fmt.Sprintf(`#rows :is([data-key=%q], [data-key$="/%s"])`, name, name)
}

func cellOf(row, column string) string { return fmt.Sprintf("%s [data-column=%q]", rowOf(row), column) }

func part(title string) string { return fmt.Sprintf("#detail [aria-label^=%q]", title) }
