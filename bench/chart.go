package main

import (
	"bytes"
	"fmt"
)

// chart draws each tool's median time as a bar. Each group has a scale of its own, on which the slowest fills the width.
func chart(all []*comparison) []byte {
	const width, left, longest, line = 760, 90, 590, 20
	var bars bytes.Buffer
	y := 10
	for _, c := range all {
		for _, s := range c.scenarios() {
			y += line + 6
			fmt.Fprintf(&bars, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y-6, c.title(s))
			var slowest float64
			for _, tool := range c.tools {
				slowest = max(slowest, c.series(row{s, tool}, seconds).median())
			}
			for _, tool := range c.tools {
				took, colour := c.series(row{s, tool}, seconds).median(), "#a8b1bb"
				if tool == garboardName {
					colour = "#0b62c4"
				}
				length := longest * took / slowest
				fmt.Fprintf(&bars, `<text x="12" y="%[1]d">%s</text><rect x="%d" y="%d" width="%.0f" height="15" fill="%s"/><text x="%.0f" y="%[1]d">%.2[8]f s</text>`+"\n",
					y+12, tool, left, y, length, colour, left+length+6, took)
				y += line
			}
		}
	}
	// The background is stated, so that the text can be read on a dark page too.
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Median seconds to apply each workload; shorter is better</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+10, &bars)
}
