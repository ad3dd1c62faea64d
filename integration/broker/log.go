package broker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
)

// tailLines is how much of the log an error shows.
const tailLines = 30

// startedLine has a second form for a broker with ZooKeeper.
var startedLine = regexp.MustCompile(`Kafka Server started|\[KafkaServer id=\d+\] started`)

var errExited = errors.New("the broker has exited")

// events is what the broker's log has shown so far.
type events struct {
	started bool
	counts  map[string]Counts
}

// eventLog parses the broker's output, and wakes the goroutines that wait for an event in it.
type eventLog struct {
	mu      sync.Mutex
	seen    events
	tail    []string
	ended   bool
	changed chan struct{} // closed and replaced at each change
}

func newEventLog() *eventLog {
	return &eventLog{seen: events{counts: map[string]Counts{}}, changed: make(chan struct{})}
}

// readAll records each line of output until EOF.
func (l *eventLog) readAll(output io.Reader) {
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			l.record(line, true)
			return
		}
		// Skip stack frames. Each closed connection logs a stack trace, which would fill the tail.
		if !strings.HasPrefix(line, "\tat ") {
			l.record(line, false)
		}
	}
}

func (l *eventLog) record(line string, last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail[max(0, len(l.tail)+1-tailLines):], line)
	l.ended = last
	l.seen.started = l.seen.started || startedLine.MatchString(line)
	l.seen.count(line)
	close(l.changed)
	l.changed = make(chan struct{})
}

// await returns once done, which runs under the log's lock, reports true.
func (l *eventLog) await(ctx context.Context, done func(*events) bool) error {
	for {
		changed, ended, reached := l.check(done)
		switch {
		case reached:
			return nil
		case ended:
			return l.withTail(errExited)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return l.withTail(ctx.Err())
		}
	}
}

func (l *eventLog) check(done func(*events) bool) (changed <-chan struct{}, ended, reached bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed, l.ended, done(&l.seen)
}

func (l *eventLog) withTail(err error) error {
	return fmt.Errorf("%w; the broker's log ends:\n%s", err, l.lastLines())
}

func (l *eventLog) lastLines() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.tail, "")
}

// LogTail returns the last lines that the broker logged.
func (b *Broker) LogTail() string { return b.log.lastLines() }
