package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// samples are the durations of one operation, repeated.
type samples []time.Duration

// percentile uses the nearest rank, so the result is a time that was measured.
func (s samples) percentile(p float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(p/100*float64(len(s))))-1]
}

func (s samples) median() time.Duration { return s.percentile(50) }

// over returns the ratio of the medians.
func (s samples) over(base samples) float64 { return float64(s.median()) / float64(base.median()) }

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

// printTable prints a title and aligned rows, the first being the heading.
func printTable(title string, rows [][]string) {
	fmt.Printf("\n%s\n", title)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintf(w, "  %s\n", strings.Join(row, "\t"))
	}
	w.Flush()
}

var targets = [][]string{{"measure", "measured", "target", "verdict"}}

// target records a figure for the table that ends the run.
func target(measure, measured, goal string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	targets = append(targets, []string{measure, measured, goal, verdict})
}

// atMost records a ratio that should not exceed a limit.
func atMost(measure string, ratio, limit float64) {
	target(measure, fmt.Sprintf("%.3f", ratio), fmt.Sprintf("at most %.2f", limit), ratio <= limit)
}

// atLeast records a ratio that should reach a limit.
func atLeast(measure string, ratio, limit float64) {
	target(measure, fmt.Sprintf("%.3f", ratio), fmt.Sprintf("at least %.2f", limit), ratio >= limit)
}

func printTargets() { printTable("Targets", targets) }

// overByRound is the median of each round's own ratio. Unlike over, it holds when the
// machine changes its speed midway, so it can tell two nearly equal costs apart.
func (s samples) overByRound(other samples) float64 {
	ratios := make([]float64, len(s))
	for round := range s {
		ratios[round] = float64(s[round]) / float64(other[round])
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2]
}
