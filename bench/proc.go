package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// cpu is the time that a process and its living children have run, from Linux's /proc.
func cpu(pid int) (total time.Duration) {
	for _, task := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))) {
		stat, _ := os.ReadFile(task + "/schedstat")
		var ns time.Duration
		_, _ = fmt.Sscan(string(stat), &ns)
		total += ns
		children, _ := os.ReadFile(task + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			total += cpu(must(strconv.Atoi(child)))
		}
	}
	return total
}

// field reads the number after a name, as in /proc/*/status or Redis's INFO.
func field(text, name string) (n float64) {
	_, rest, _ := strings.Cut(text, name+":")
	must(fmt.Sscan(rest, &n))
	return n
}

func peakMiB(pid int) float64 {
	return field(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM") / 1024
}
