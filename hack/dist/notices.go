package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var legalFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)`)

// linked returns the folder of each module that a target's binary holds, and Go's own.
func linked(targets []target) (map[string]string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("finding Go: %w", err)
	}
	folders := map[string]string{"Go": strings.TrimSpace(string(root))}
	for _, t := range targets {
		list := t.goCommand("list", "-deps", "-f", "{{with .Module}}{{.Path}} {{.Dir}}{{end}}", "./cmd/garboard")
		out, err := list.Output()
		if err != nil {
			return nil, fmt.Errorf("listing the modules: %w", err)
		}
		for line := range strings.Lines(string(out)) {
			module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
			folders[module] = folder
		}
	}
	return folders, nil
}

// notices joins the texts that the modules' licences ask a binary to come with.
func notices(folders map[string]string) (all []byte, _ error) {
	for _, module := range slices.Sorted(maps.Keys(folders)) {
		entries, err := os.ReadDir(folders[module])
		if err != nil {
			return nil, err
		}
		before := len(all)
		for _, entry := range entries {
			if entry.IsDir() || !legalFile.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			text, err := os.ReadFile(filepath.Join(folders[module], entry.Name()))
			if err != nil {
				return nil, err
			}
			all = fmt.Appendf(all, "==== %s: %s\n\n%s\n", module, entry.Name(), text)
		}
		// Some distributions move Go's own.
		if len(all) == before && module != "Go" {
			return nil, fmt.Errorf("module %s has no licence file", module)
		}
	}
	return all, nil
}
