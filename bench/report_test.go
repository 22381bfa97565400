package main

import (
	"strings"
	"testing"
	"time"
)

func TestGoalsAreJudgedOnMedians(t *testing.T) {
	c := &comparison{
		tools: []string{garboardName, kubectlName},
		samples: map[row][]sample{
			{fresh, garboardName}: took(2, 60, 1),
			{fresh, kubectlName}:  took(6, 5, 7),
			{rerun, garboardName}: took(1, 3),
			{rerun, kubectlName}:  took(9, 11),
		},
	}

	err := c.check([]goal{{row{fresh, kubectlName}, 2.5}, {row{rerun, kubectlName}, 8}})
	if want := "rerun: Garboard is 5.00 times as fast as kubectl; the goal is 8"; err == nil || err.Error() != want {
		t.Errorf("got %v, want only %q", err, want)
	}

	var table strings.Builder
	c.writeTable(&table)
	if want := "| fresh cluster | kubectl | 6.00 (5.00 to 7.00) | 3.0 |"; !strings.Contains(table.String(), want) {
		t.Errorf("the table lacks %q:\n%s", want, &table)
	}
}

func took(times ...int) (samples []sample) {
	for _, t := range times {
		samples = append(samples, sample{elapsed: time.Duration(t) * time.Second})
	}
	return samples
}
