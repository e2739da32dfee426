package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// process is read through Linux, which costs it nothing. The figures of one that has ended are zero.
type process int

func (p process) read(file string) []byte {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p, file)) // it may have ended
	return content
}

func (p process) children() (children []process) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p)) // the pattern is valid
	for _, list := range lists {
		pids, _ := os.ReadFile(list) // the thread may have ended
		for text := range strings.FieldsSeq(string(pids)) {
			pid, _ := strconv.Atoi(text) // Linux wrote it
			children = append(children, process(pid))
		}
	}
	return children
}

// cpu reads the clock that clock_getcpuclockid(3) names, since the ticks in /proc are too coarse for one commit.
func (p process) cpu() time.Duration {
	var used unix.Timespec
	if unix.ClockGettime(^int32(p)<<3|2, &used) != nil {
		return 0
	}
	return time.Duration(used.Nano())
}

// descendantsCPU includes those that have ended.
func (p process) descendantsCPU() (used time.Duration) {
	const (
		tick = 10 * time.Millisecond
		// cutime and cstime, counted from the field after the program's name.
		reapedFrom, reapedTo = 13, 15
	)
	stat := p.read("stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < reapedTo {
		return 0
	}
	for _, field := range fields[reapedFrom:reapedTo] {
		ticks, _ := strconv.Atoi(field) // Linux wrote it
		used += time.Duration(ticks) * tick
	}
	for _, child := range p.children() {
		used += child.cpu() + child.descendantsCPU()
	}
	return used
}

// memory returns one of the figures of /proc/PID/status, in MiB.
func (p process) memory(figure string) float64 { return mebibytes(p.read("status"), figure) }

// peakBesideFile is the peak without the program's own file, which is resident once for all its processes.
func (p process) peakBesideFile() float64 {
	status := p.read("status")
	return mebibytes(status, "VmHWM") - mebibytes(status, "RssFile")
}

func mebibytes(status []byte, figure string) float64 {
	_, rest, _ := strings.Cut(string(status), figure+":")
	digits, _, _ := strings.Cut(rest, "kB")
	kibibytes, _ := strconv.ParseFloat(strings.TrimSpace(digits), 64) // the process may have ended
	return kibibytes / 1024
}

// largestChild is the greatest peakBesideFile among the children that run now.
func (p process) largestChild() (most float64) {
	own := p.read("cmdline")
	for _, child := range p.children() {
		// Until a child has started its own program, it shows its parent's memory.
		if !bytes.Equal(child.read("cmdline"), own) {
			most = max(most, child.peakBesideFile())
		}
	}
	return most
}
