package vmm

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Activity is what a VM has done since its process started, as the host counts it.
type Activity struct {
	CPU time.Duration
	// NetworkBytes crossed its tap in either direction, the agent's included.
	NetworkBytes int64
}

// Activity reads the process's counters.
func (p *Process) Activity() (Activity, error) {
	const userTime, systemTime, tick = 14, 15, 10 * time.Millisecond
	stat, err := readStat(p.PID)
	if err != nil {
		return Activity{}, err
	}
	activity := Activity{CPU: time.Duration(count(stat[userTime])+count(stat[systemTime])) * tick}

	devices, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/dev", p.PID))
	for line := range strings.Lines(string(devices)) {
		const received, sent = 0, 8
		if _, counters, ok := strings.Cut(line, ":"); ok {
			if fields := strings.Fields(counters); len(fields) > sent {
				activity.NetworkBytes += count(fields[received]) + count(fields[sent])
			}
		}
	}
	return activity, err
}

func count(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64) // the kernel writes them
	return n
}

// readStat returns the fields of /proc/PID/stat by their numbers in proc(5), from 3 on.
func readStat(pid int) ([]string, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil, err
	}
	// The name, which is the second, may hold anything.
	fields := append(make([]string, 3), strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))...)
	if len(fields) < 25 {
		return nil, fmt.Errorf("cannot read the status of process %d", pid)
	}
	return fields, nil
}
