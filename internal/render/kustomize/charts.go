package kustomize

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// Chart is an entry of helmCharts. Its namespace is the one that it inherits, if it states none.
type Chart struct {
	types.HelmChart
	Tree *source.Tree
	Pos  diag.Position

	// folder is that of the kustomization, which is in the tree home.
	folder string
	home   *source.Tree
	// remoteValues holds the values files that are addresses.
	remoteValues map[string]*source.Tree
}

// Inflate renders a chart, and adds its problems to the findings of the build.
type Inflate func(context.Context, Chart) []*object.Object

func (s *survey) findCharts(folder, namespace string, k *types.Kustomization, at func(string) diag.Position) []Chart {
	var charts []Chart
	for _, entry := range k.HelmCharts {
		c := Chart{HelmChart: entry, Pos: at("name: " + entry.Name), folder: folder, home: s.treeOf(folder), remoteValues: map[string]*source.Tree{}}
		c.Namespace = cmp.Or(c.Namespace, namespace)
		problem := c.check()
		if problem == nil {
			problem = c.open(s.ctx, cmp.Or(cmp.Or(k.HelmGlobals, &types.HelmGlobals{}).ChartHome, types.HelmDefaultHome))
		}
		if problem != nil {
			s.problems.Note(problem.Within(c.Pos, "helmCharts: "))
			continue
		}
		charts = append(charts, c)
	}
	s.order = append(s.order, charts...)
	return charts
}

func (c *Chart) check() *diag.Problem {
	switch {
	case c.Name == "":
		return &diag.Problem{Message: "an entry has no name", Hint: "Name the chart."}
	case strings.Contains(c.NameTemplate, "{{"):
		return &diag.Problem{Message: "nameTemplate is not supported", Hint: "Give the chart a releaseName."}
	case c.ValuesMerge != "" && c.ValuesMerge != "override" && c.ValuesMerge != "merge" && c.ValuesMerge != "replace":
		return &diag.Problem{Message: "valuesMerge is none of override, merge and replace", Hint: "Correct it."}
	}
	return nil
}

// open finds the chart where Kustomize looks for it, and else in its repository.
func (c *Chart) open(ctx context.Context, home string) (problem *diag.Problem) {
	if !filepath.IsAbs(home) {
		home = filepath.Join(c.folder, home)
	}
	if c.Repo != "" && c.Version != "" {
		home = filepath.Join(home, c.Name+"-"+c.Version)
	}
	local, err := c.home.Sub(filepath.Join(home, c.Name))
	switch {
	case err == nil && local.Format == source.Chart:
		c.Tree = local
	case c.Repo == "":
		return &diag.Problem{Message: "the chart " + c.Name + " has no repo, and is not in the chart home", Hint: "Give it a repo, or correct helmGlobals.chartHome."}
	default:
		version := c.Version
		if c.Devel && version == "" {
			version = ">0.0.0-0"
		}
		c.Tree, problem = c.home.Fetch(ctx, v1alpha1.Source{Helm: &v1alpha1.HelmSource{Repo: c.Repo, Chart: c.Name, Version: version}})
	}
	for _, file := range append([]string{c.ValuesFile}, c.AdditionalValuesFiles...) {
		if problem == nil && remoteFile.MatchString(file) {
			c.remoteValues[file], problem = c.home.Fetch(ctx, v1alpha1.Source{URL: file})
		}
	}
	return problem
}

// Values returns the layers of values, of which the last wins.
func (c Chart) Values(ctx context.Context, findings *diag.Findings) []manifest.File {
	var layers []manifest.File
	read := func(tree *source.Tree, path string) {
		data, err := tree.Read(ctx, path)
		if err != nil {
			findings.Errors.Note(source.Unreadable(tree.Name(path), err))
			return
		}
		text, problems := manifest.DecodeText(tree.Name(path), data)
		findings.Errors.Note(append(problems, manifest.CheckLimits(tree.Name(path), data)...)...)
		layers = append(layers, manifest.File{Name: tree.Name(path), Data: []byte(text)})
	}
	named := func(file string) {
		if remote := c.remoteValues[file]; remote != nil {
			read(remote, remote.Path)
		} else if filepath.IsAbs(file) {
			read(c.home, file)
		} else if file != "" {
			read(c.home, filepath.Join(c.folder, file))
		}
	}
	inline := manifest.File{Name: c.Pos.File}
	inline.Data, _ = json.Marshal(c.ValuesInline) // It came from JSON.
	defaults := filepath.Join(c.Tree.Folder, "values.yaml")
	switch {
	case len(c.ValuesInline) == 0:
		named(c.ValuesFile)
	case c.ValuesMerge == "replace":
		layers = append(layers, inline)
	case c.ValuesMerge == "merge":
		layers = append(layers, inline)
		named(c.ValuesFile)
		if c.ValuesFile == "" && source.IsFile(defaults) {
			read(c.Tree, defaults)
		}
	default:
		named(c.ValuesFile)
		layers = append(layers, inline)
	}
	for _, file := range c.AdditionalValuesFiles {
		named(file)
	}
	return layers
}
