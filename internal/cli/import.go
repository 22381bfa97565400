package cli

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/source"
)

const (
	importNotes = "garboard-import.txt"
	// exitNeedsHand is for an import that is written, and not finished.
	exitNeedsHand = exitWaiting

	importHelp = `

It writes garboard.yaml, with values/ and sources/ where they are needed` + importEnding
	importEnding = `, and
overwrites nothing. What does not come over is listed with its file and line,
and so is each value that looks secret. ` + importNotes + ` keeps that list.

Exit status: 0 imported, 1 nothing written, 2 wrong usage, 3 written, but some
lines need a hand.`
)

func importCommand(streams Streams) *cobra.Command {
	return group("import", "Write add-ons from what Helm, Flux, Argo CD, helmfile or CAAPH has", "  garboard import flux clusters/production --into garboard",
		importHelmCommand(streams), importFluxCommand(streams), importArgoCommand(streams), importHelmfileCommand(streams), importCAAPHCommand(streams))
}

// importing is one run of an importer.
type importing struct {
	connection
	format            *choice
	into, destination string
	offline           bool
	// here is the working folder, without links.
	here string
	// file is the one with the add-ons, and next gives the command to try it with.
	file string
	next func() string
}

// readImport is an importer. Its checkout has no Root yet.
type readImport func(ctx context.Context, checkout *importer.Checkout, args []string) (*importer.Import, error)

// makeOutput makes the files for a folder.
type makeOutput func(ctx context.Context, dir string, args []string) (importer.Output, error)

// addTo is for an importer that makes a garboard.yaml.
func (in *importing) addTo(cmd *cobra.Command, explain func(error) diag.Problems, read readImport) *cobra.Command {
	cmd.Long += importHelp
	in.file = config.FileName
	in.next = func() string { return "garboard diff --adopt " + in.into }
	cmd.Flags().BoolVar(&in.offline, "offline", false, "fetch no source to look into it")
	return in.addOutput(cmd, explain, func(ctx context.Context, dir string, args []string) (importer.Output, error) {
		checkout := &importer.Checkout{}
		if !in.offline {
			checkout.Remote = &fetch.Fetcher{}
		}
		found, err := read(ctx, checkout, args)
		if err != nil {
			return importer.Output{}, err
		}
		return found.Output(dir, in.destination), nil
	})
}

func (in *importing) addOutput(cmd *cobra.Command, explain func(error) diag.Problems, output makeOutput) *cobra.Command {
	cmd.Flags().StringVar(&in.into, "into", ".", "the `FOLDER` to write to")
	in.format = addChoice(cmd, "output", "o", "format of the results", "text", "json")
	in.addTimeout(cmd, 10*time.Minute)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return in.within(cmd.Context(), exitFailed, explain, func(ctx context.Context) error { return in.run(ctx, args, output) })
	}
	return cmd
}

func (in *importing) addDestination(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.destination, "destination", "", "the `NAME` of the cluster to import, if the files are for several")
}

func (in *importing) run(ctx context.Context, args []string, output makeOutput) (err error) {
	in.here, err = source.RealPath(".")
	if err != nil {
		return err
	}
	dir := in.absolute(in.into)
	if problems := in.refuseToOverwrite(dir, in.file); len(problems) > 0 {
		return problems
	}
	out, err := output(ctx, dir, args)
	if problems, ok := errors.AsType[diag.Problems](err); ok {
		for i := range problems {
			problems[i].Pos.File = in.shown(problems[i].Pos.File)
		}
	}
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return diag.Problems{{Message: "the import was interrupted, and nothing is written", Remedy: diag.Remedy{Kind: diag.RaiseTimeout}}}
	}
	for i := range out.Notes {
		out.Notes[i].Pos.File = in.shown(out.Notes[i].Pos.File)
		out.Notes[i].Message = strings.ReplaceAll(out.Notes[i].Message, in.here+string(filepath.Separator), "")
	}
	if len(out.Notes) > 0 && len(out.Files) > 0 {
		var text bytes.Buffer
		report.Printer{Out: &text}.ImportNotes(out.Notes, false)
		out.Files = slices.Insert(out.Files, 0, importer.File{Name: importNotes, Data: bytes.TrimPrefix(text.Bytes(), []byte("\n"))})
	}
	if err := in.write(dir, out.Files); err != nil {
		return err
	}
	return in.show(out)
}

// absolute follows links as far as the path exists, since the files that are written name each other by relative paths.
func (in *importing) absolute(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(in.here, path)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(in.absolute(parent), filepath.Base(path))
	}
	return path
}

func (in *importing) shown(path string) string {
	if relative, err := filepath.Rel(in.here, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

func (in *importing) refuseToOverwrite(dir string, names ...string) (problems diag.Problems) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, diag.Problem{Pos: diag.Position{File: in.shown(path)}, Message: "this is in the way, and nothing is written", Hint: "Name a new folder with --into."})
		}
	}
	return problems
}

// write takes back what it has written if it cannot finish.
func (in *importing) write(dir string, files []importer.File) error {
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	if problems := in.refuseToOverwrite(dir, names...); len(problems) > 0 {
		return problems
	}
	for i, file := range files {
		path := filepath.Join(dir, file.Name)
		mode := fs.FileMode(0o644)
		if file.Private {
			mode = 0o600
		}
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, file.Data, mode)
		}
		if err != nil {
			for _, name := range names[:i+1] {
				_ = os.Remove(filepath.Join(dir, name))
			}
			return diag.Problems{{Message: "writing the import: " + err.Error(), Hint: "Check that the folder can be written and has room."}}
		}
	}
	return nil
}

func (in *importing) show(out importer.Output) error {
	hands := 0
	for _, note := range out.Notes {
		if note.Level == importer.Hand {
			hands++
		}
	}
	if in.format.value == "json" {
		if err := in.written(report.ImportJSON(in.Out, out), exitFailed); err != nil {
			return err
		}
	} else {
		printer(in.Out).Imported(out)
		printer(in.Out).ImportNotes(out.Notes, len(out.Files) > 0)
	}
	if len(out.Files) == 0 {
		return diag.Problems{{Message: "no add-on came over, so nothing is written"}}
	}
	if in.format.value != "json" {
		printer(in.Out).Line("")
		printer(in.Out).Line("Wrote %s with %s. Lines that need a hand: %d.", filepath.Join(in.into, in.file), phrase.Count(len(out.Addons), "add-on"), hands)
		printer(in.Out).Line("Next: %s", in.next())
	}
	if hands > 0 {
		return exitNeedsHand
	}
	return nil
}

// locate describes the work tree that holds a path. Outside of one, the root is the working folder if the path is within it.
func (in *importing) locate(ctx context.Context, checkout *importer.Checkout, path, root string) {
	folder := path
	if source.IsFile(path) {
		folder = filepath.Dir(path)
	}
	if root != "" {
		folder = in.absolute(root)
	}
	git := func(args ...string) string {
		out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", folder}, args...)...).Output() // Without git, it is no work tree.
		return strings.TrimSpace(string(out))
	}
	switch top := git("rev-parse", "--show-toplevel"); {
	case root != "":
		checkout.Root = folder
	case top != "":
		checkout.Root = in.absolute(top)
	case !filepath.IsAbs(in.shown(path)):
		checkout.Root = in.here
	default:
		checkout.Root = folder
	}
	checkout.Branch = git("branch", "--show-current")
	for line := range strings.Lines(git("config", "--get-regexp", `^remote\..*\.url$`)) {
		_, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		checkout.Remotes = append(checkout.Remotes, address)
	}
}
