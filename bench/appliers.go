package main

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// appliers compares Garboard with its peers on every workload.
func (b *bench) appliers(ctx context.Context) error {
	workloads, err := b.workloads()
	if err != nil {
		return err
	}
	var all []*comparison
	for _, w := range workloads {
		if b.workload != "" && b.workload != w.name {
			continue
		}
		c, err := b.compare(ctx, w, append([]tool{b.garboard()}, b.peers()...))
		if err != nil {
			return err
		}
		all = append(all, c)
	}
	if len(all) == 0 {
		return fmt.Errorf("there is no workload %s", b.workload)
	}
	return b.report(all)
}

// report prints comparisons, adds them to the chart, and returns the goals that they miss.
func (b *bench) report(all []*comparison) (missed error) {
	writeTable(os.Stdout, all)
	for _, c := range all {
		missed = errors.Join(missed, c.check())
	}
	b.compared = append(b.compared, all...)
	if b.chart != "" {
		missed = errors.Join(missed, os.WriteFile(b.chart, chart(b.compared), 0o600))
	}
	return missed
}

// mostGrowth is how many times the time and memory ten times the objects may take.
const mostGrowth = 12

// objects compares one add-on of 10,000 objects with one of 1,000.
func (b *bench) objects(ctx context.Context) (missed error) {
	var sizes []*comparison
	for _, objects := range []int{1000, 10_000} {
		folders, err := b.many(objects)
		if err != nil {
			return err
		}
		c, err := b.compare(ctx, workload{name: fmt.Sprint(objects, " objects"), folders: folders, objects: objects}, []tool{b.garboard()})
		if err != nil {
			return err
		}
		sizes = append(sizes, c)
	}
	fmt.Printf("\n| One add-on | 1,000 objects | 10,000 objects | Growth (goal: %d) |\n|---|--:|--:|--:|\n", mostGrowth)
	for _, s := range sizes[0].scenarios() {
		grow := func(unit string, figure func(sample) float64) {
			what, r := fmt.Sprintf("%s, %s", unit, s), row{s, garboardName}
			small, large := sizes[0].series(r, figure).median(), sizes[1].series(r, figure).median()
			fmt.Printf("| %s | %.3g | %.3g | %.1f |\n", what, small, large, large/small)
			missed = errors.Join(missed, atMost(what+": the growth", large/small, mostGrowth))
		}
		grow("Seconds", seconds)
		grow("Peak MiB", peakMiB)
	}
	return missed
}
