package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// row is one line of the table.
type row struct {
	scenario scenario
	tool     string
}

// comparison holds the samples of one workload, one for each round.
type comparison struct {
	workload
	tools   []string
	samples map[row][]sample
}

func seconds(s sample) float64  { return s.elapsed.Seconds() }
func peakMiB(s sample) float64  { return float64(s.peakBytes) / (1 << 20) }
func requests(s sample) float64 { return float64(s.requests) }

// series is one figure from each round.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) String() string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", s.median(), slices.Min(s), slices.Max(s))
}

func (c *comparison) series(r row, figure func(sample) float64) (values series) {
	for _, s := range c.samples[r] {
		values = append(values, figure(s))
	}
	return values
}

// ratio is a row's time as a multiple of Garboard's in the same run. Unlike
// seconds, it can be compared between machines of one size.
func (c *comparison) ratio(r row) float64 {
	return c.series(r, seconds).median() / c.series(row{r.scenario, garboardName}, seconds).median()
}

// lead is the ratio of the better peer.
func (c *comparison) lead(s scenario) float64 {
	lead := math.Inf(1)
	for _, tool := range c.tools {
		if tool != garboardName {
			lead = min(lead, c.ratio(row{s, tool}))
		}
	}
	return lead
}

func (c *comparison) title(s scenario) string {
	return fmt.Sprintf("%s, %s, %d ms", c.name, s, c.roundTrip.Milliseconds())
}

func writeTable(w io.Writer, all []*comparison) {
	fmt.Fprintln(w, "\n| Work, round trip | Tool | Seconds (range) | Lead (goal) | Attempts | Requests | Writes | Peak MiB |\n|---|---|--:|--:|--:|--:|--:|--:|")
	for _, c := range all {
		for _, s := range c.scenarios() {
			title, lead := c.title(s), fmt.Sprintf("**%.1f** (%g)", c.lead(s), c.goals[s])
			for _, tool := range c.tools {
				r := row{s, tool}
				fmt.Fprintf(w, "| %s | %s | %s | %s | %g | %g | %g | %.0f |\n", title, tool, c.series(r, seconds), lead,
					c.series(r, func(s sample) float64 { return float64(s.attempts) }).median(), c.series(r, requests).median(),
					c.series(r, func(s sample) float64 { return float64(s.writes) }).median(), c.series(r, peakMiB).median())
				title, lead = "", ""
			}
		}
	}
}

// check returns an error that names each missed goal.
func (c *comparison) check() (missed error) {
	for _, s := range c.scenarios() {
		missed = errors.Join(missed, atLeast(c.title(s)+": the lead over the better peer", c.lead(s), c.goals[s]))
	}
	return missed
}

func atLeast(what string, got, goal float64) error {
	if got >= goal {
		return nil
	}
	return fmt.Errorf("%s is %.2f; the goal is at least %g", what, got, goal)
}

func atMost(what string, got, goal float64) error {
	if got <= goal {
		return nil
	}
	return fmt.Errorf("%s is %.2f; the goal is at most %g", what, got, goal)
}
