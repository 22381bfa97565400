package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/importer/caaph"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

func importCAAPHCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "caaph PATH...",
		Short: "Import HelmChartProxies as AddonSets",
		Long: `Import the HelmChartProxies of Cluster API's add-on provider for Helm, each as an
AddonSet. PATH is a file, a folder, or - for standard input. It contacts no
cluster. Give it the HelmReleaseProxies too: they hold the release names that
CAAPH has made up. A clusterctl template keeps its ${VARIABLES}.

It writes ` + caaph.FileName + importEnding,
		Example: "  kubectl get helmchartproxies,helmreleaseproxies -A -o yaml | garboard import caaph -",
		Args:    cobra.MinimumNArgs(1),
	}
	in := &importing{connection: connection{Streams: streams}, file: caaph.FileName}
	in.next = func() string { return "garboard fleet diff -f " + filepath.Join(in.into, caaph.FileName) }
	return in.addOutput(cmd, asProblems, func(ctx context.Context, dir string, paths []string) (importer.Output, error) {
		var proxies []*object.Object
		var problems diag.Problems
		for _, path := range paths {
			found, faults := in.readProxies(ctx, path)
			proxies = append(proxies, found...)
			problems = append(problems, faults...)
		}
		if len(problems)+len(proxies) == 0 {
			problems = diag.Problems{{Message: "the input holds no HelmChartProxy", Hint: "Check the path."}}
		}
		if len(problems) > 0 {
			return importer.Output{}, problems
		}
		return caaph.Import(proxies, dir), nil
	})
}

func (in *importing) readProxies(ctx context.Context, path string) (proxies []*object.Object, problems diag.Problems) {
	if path == "-" {
		data, problems := source.ReadStream(ctx, stdinName, in.In)
		if len(problems) > 0 {
			return nil, problems
		}
		return caaph.Read(manifest.File{Name: stdinName, Data: data})
	}
	if _, err := os.Stat(path); err != nil {
		return nil, diag.Problems{source.Unreadable(path, err)}
	}
	for _, file := range importer.Walk(in.absolute(path), []string{".yaml", ".yml", ".json"}, func(string) bool { return false }) {
		// A kustomization names the kind only to patch it.
		if source.StandsForFolder(filepath.Base(file)) {
			continue
		}
		data, faults := source.ReadFile(ctx, file)
		if len(faults) == 0 {
			var found []*object.Object
			found, faults = caaph.Read(manifest.File{Name: file, Data: data})
			proxies = append(proxies, found...)
		}
		problems = append(problems, faults...)
	}
	return proxies, problems
}
