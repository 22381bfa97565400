// Package cli is the command line: flags, wiring and exit statuses.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/klog/v2"

	"garboard.dev/garboard/internal/report"
)

// exit is an exit status, as an error whose cause has been reported already.
type exit int

// The exit statuses. They are public contract.
const (
	exitFailed  exit = 1
	exitUsage   exit = 2
	exitWaiting exit = 3

	// diff follows kubectl.
	exitDiffers    exit = 1
	exitDiffFailed exit = 2
)

func (e exit) Error() string { return fmt.Sprint("exit status ", int(e)) }

type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Command returns the tree of commands. The reference and the manual's tests read it too.
func Command(streams Streams) *cobra.Command {
	root := &cobra.Command{
		Use:           "garboard",
		Short:         "Put add-ons on Kubernetes clusters from the moment an API server answers, and keep them right",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(applyCommand(streams), diffCommand(streams), statusCommand(streams), deleteCommand(streams),
		historyCommand(streams), rollbackCommand(streams), testCommand(streams),
		planCommand(streams), renderCommand(streams), checkCommand(streams),
		lockCommand(streams), vendorCommand(streams), imagesCommand(streams), importCommand(streams),
		controllerCommand(streams), installCommand(streams), fleetCommand(streams), crsCommand(streams), openstackCommand(streams),
		dashboardCommand(streams), versionCommand(streams))
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	addHelp(root)
	return root
}

func Main(ctx context.Context, args []string, streams Streams) int {
	// client-go logs retries and bodies. What matters of that reaches the report.
	klog.SetLogger(logr.Discard())

	root := Command(streams)
	root.SetArgs(adaptToPlugin(os.Args[0], root, args))
	command, err := root.ExecuteContextC(ctx)
	var status exit
	if err == nil || errors.As(err, &status) {
		return int(status)
	}
	// Commands report their own failures, so any other error is about usage.
	for line := range strings.Lines("Error: " + strings.TrimSpace(err.Error())) {
		printer(streams.Err).Line("%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
	}
	printer(streams.Err).Line("See '%s --help'.", command.CommandPath())
	return int(exitUsage)
}

// group is a command that only holds subcommands. An unknown one is wrong usage.
func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example, Args: cobra.NoArgs, RunE: showHelp}
	cmd.AddCommand(commands...)
	return cmd
}

func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func screen(w io.Writer) report.Screen {
	if fd, ok := terminal(w); ok && os.Getenv("TERM") != "dumb" {
		if width, height, err := term.GetSize(fd); err == nil {
			return report.Screen{Width: width, Height: height}
		}
	}
	return report.Screen{}
}

func printer(w io.Writer) report.Printer {
	return report.Printer{Out: w, Colour: screen(w) != report.Screen{} && os.Getenv("NO_COLOR") == ""}
}

// release is set by the linker in `make dist`.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(release, info.Main.Version, "devel")
	}
	return cmp.Or(release, "devel")
}

func userAgent() string { return "garboard/" + version() }

func versionCommand(streams Streams) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  garboard version",
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { printer(streams.Out).Line("garboard %s", version()) },
	}
}
