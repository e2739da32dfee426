package bench

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// table prints figures beside their targets. Each row is printed at once, since a run is long and may fail later.
type table struct{ title string }

func newTable(title string) table {
	t := table{title}
	fmt.Printf("\n%s\n", t.title)
	t.row("", "ours", "beside", "ratio", "target", "")
	return t
}

// print ends the table.
func (table) print() { fmt.Println() }

func (table) row(what, ours, beside, ratio, target, result string) {
	line := fmt.Sprintf("%-52s  %-16s  %-32s  %-7s  %-9s  %s", what, ours, beside, ratio, target, result)
	fmt.Println(strings.TrimRight(line, " "))
}

func verdict(value, most float64) string {
	if value <= most {
		return "met"
	}
	return "MISSED"
}

// amount has three digits, or all that precede the point.
func amount(value float64, unit string) string {
	digits := fmt.Sprintf("%.3g", value)
	if value >= 100 {
		digits = strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strings.TrimSpace(digits + " " + unit)
}

func seconds(d time.Duration) string { return amount(d.Seconds(), "s") }

func quotient(ours, theirs float64) string {
	if theirs == 0 {
		return "-"
	}
	return amount(ours/theirs, "")
}

func (t table) ratio(what string, ours time.Duration, rival string, theirs time.Duration, most float64) {
	t.compare(what, ours.Seconds(), rival, theirs.Seconds(), "s", most)
}

// compare has a target for the ratio.
func (t table) compare(what string, ours float64, rival string, theirs float64, unit string, most float64) {
	t.row(what, amount(ours, unit), rival+" "+amount(theirs, unit), quotient(ours, theirs), "<= "+amount(most, "x"), verdict(ours, most*theirs))
}

// besideFloor has no target.
func (t table) besideFloor(what string, ours, floor time.Duration) {
	t.row(what, seconds(ours), "floor "+seconds(floor), quotient(ours.Seconds(), floor.Seconds()), "", "")
}

// limit has a target for the figure itself.
func (t table) limit(what string, ours float64, unit string, most float64) {
	t.row(what, amount(ours, unit), "", "", "<= "+amount(most, ""), verdict(ours, most))
}

// limitBeside is limit, with a rival's figure.
func (t table) limitBeside(what string, ours float64, rival string, theirs float64, unit string, most float64) {
	t.row(what, amount(ours, unit), rival+" "+amount(theirs, unit), quotient(ours, theirs), "<= "+amount(most, unit), verdict(ours, most))
}

func (t table) note(what, format string, args ...any) {
	t.row(what, fmt.Sprintf(format, args...), "", "", "", "")
}

// cpu says who used the cores. The floor has no process of its own: its client is in the benchmark's.
func (t table) cpu(during string, ours, floor usage) {
	t.note("CPU in "+during+": controller and workers", "%s", seconds(ours.ours()))
	t.note("  the controller", "%s", seconds(ours.controller))
	t.note("  its workers", "%s", seconds(ours.workers))
	t.besideFloor("  kube-apiserver", ours.server, floor.server)
	t.besideFloor("  the benchmark: etcd, observer, the floor's client", ours.harness, floor.harness)
}
