package lab

import (
	"bufio"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"
)

const flowInterval = 20 * time.Millisecond

// A Flow sends a numbered line every 20 ms over one TCP or UDP connection to a
// host that serves, and counts the lines that come back.
type Flow struct {
	lab  *Lab
	name string
	conn net.Conn

	mu           sync.Mutex
	stopped      bool
	sent, newest int
	returned     map[int]bool
	greeting     string // the server's name, and the source that it sees
	lastReturn   time.Time
	longestPause time.Duration
	err          error
}

// Flow starts a flow, which lasts until it is stopped or its host ends. The flow
// breaks on a socket error, and if its server or the source seen there changes.
func (h *Host) Flow(network, address string) *Flow {
	h.lab.tb.Helper()
	f := &Flow{lab: h.lab, name: fmt.Sprintf("%s from %s to %s", network, h.Name, address), returned: map[int]bool{}}
	var err error
	f.conn, err = h.Conn(network, address, Timeout(30*time.Second))
	h.lab.must(err, "%s", f.name)
	go f.send()
	go f.receive()
	return f
}

func (f *Flow) send() {
	for {
		time.Sleep(flowInterval)
		number, ok := f.nextNumber()
		if !ok {
			return
		}
		if _, err := fmt.Fprintf(f.conn, "#%d\n", number); err != nil {
			f.fail(err)
			return
		}
	}
}

func (f *Flow) nextNumber() (number int, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped {
		return 0, false
	}
	f.sent++
	return f.sent, true
}

func (f *Flow) receive() {
	lines := bufio.NewReader(f.conn)
	for {
		line, err := lines.ReadString('\n')
		if err == nil {
			err = f.record(strings.TrimSpace(line))
		}
		if err != nil {
			f.fail(err)
			return
		}
	}
}

func (f *Flow) record(line string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	digits, numbered := strings.CutPrefix(line, "#")
	if !numbered {
		if f.greeting != "" && f.greeting != line {
			return fmt.Errorf("the server and source changed from %q to %q", f.greeting, line)
		}
		f.greeting = line
		return nil
	}
	number, err := strconv.Atoi(digits)
	if err != nil {
		return err
	}
	f.returned[number] = true
	f.newest = max(f.newest, number)
	if !f.lastReturn.IsZero() {
		f.longestPause = max(f.longestPause, time.Since(f.lastReturn))
	}
	f.lastReturn = time.Now()
	return nil
}

func (f *Flow) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = err
	}
}

// AwaitProgress waits until a line that is yet to be sent has come back on each
// flow. It fails the test if a flow is broken or the time is up.
func AwaitProgress(limit time.Duration, flows ...*Flow) {
	marks := make([]int, len(flows))
	for i, f := range flows {
		f.mu.Lock()
		marks[i] = f.sent
		f.mu.Unlock()
	}
	for i, f := range flows {
		f.lab.tb.Helper()
		f.await(limit, func() error {
			if f.newest <= marks[i] {
				return fmt.Errorf("nothing came back after line %d", f.newest)
			}
			return nil
		})
	}
}

// Finish stops sending, and fails the test unless every line comes back in time.
func (f *Flow) Finish(limit time.Duration) {
	f.lab.tb.Helper()
	f.Stop()
	f.await(limit, func() error {
		if len(f.returned) < f.sent {
			return fmt.Errorf("%d of %d lines were lost", f.sent-len(f.returned), f.sent)
		}
		return nil
	})
}

// Stop stops sending.
func (f *Flow) Stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
}

// await calls check, with the lock held, until it succeeds or the flow breaks.
func (f *Flow) await(limit time.Duration, check func() error) {
	f.lab.tb.Helper()
	f.lab.Eventually(limit, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.lab.must(f.err, "%s broke", f.name)
		if err := check(); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		return nil
	})
}

// String says how the flow has fared so far.
func (f *Flow) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return fmt.Sprintf("%s: %d of %d lines came back; the longest pause was %v",
		f.name, len(f.returned), f.sent, f.longestPause.Round(time.Millisecond))
}
