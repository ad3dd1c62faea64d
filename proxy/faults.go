package proxy

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	// repeatAfter is the least time between two lines about the same fault.
	repeatAfter = time.Minute
	// maxFaults is how many different faults are logged within repeatAfter. Clients can cause any number, so theirs are
	// logged only up to maxClientFaults, and leave room for the rest.
	maxFaults       = 1024
	maxClientFaults = 256
)

// faultLog logs a fault once, however many clients meet it. Any goroutine may call its methods.
type faultLog struct {
	log *slog.Logger

	mu sync.Mutex
	// recent has the faults that have been logged since recentSince.
	recent      map[string]bool
	recentSince time.Time
	// outages has the causes that have been logged for a broker since it last answered.
	outages map[brokerLink]map[linkerr.Cause]bool
}

// brokerLink stands for all links to one address with one identity.
type brokerLink struct{ addr, principal string }

func newFaultLog(log *slog.Logger) *faultLog {
	return &faultLog{log: log, recent: map[string]bool{}, outages: map[brokerLink]map[linkerr.Cause]bool{}}
}

// warn logs a fault, unless one with the same message, cause and attributes has been logged recently.
func (f *faultLog) warn(message string, err error, attributes ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.warnLocked(maxFaults, message, err, attributes)
}

func (f *faultLog) warnLocked(limit int, message string, err error, attributes []any) (logged bool) {
	if now := time.Now(); now.Sub(f.recentSince) >= repeatAfter {
		clear(f.recent)
		f.recentSince = now
	}
	failure, fromLink := errors.AsType[*linkerr.Error](err)
	if fromLink {
		attributes = append(attributes, "stage", string(failure.Stage), "cause", string(failure.Cause))
		err = failure.Err
	}
	key := fmt.Sprint(message, attributes)
	if f.recent[key] || len(f.recent) >= limit {
		return false
	}
	f.recent[key] = true
	if err != nil {
		attributes = append(attributes, "error", err.Error())
	}
	if fromLink {
		attributes = append(attributes, "fix", failure.Hint)
	}
	f.log.Warn(message, attributes...)
	return true
}

// linkWarnings logs what did not stop a link, such as a settings file that has become unusable.
func (f *faultLog) linkWarnings(peer transport.Peer) {
	for _, warning := range peer.Warnings {
		f.warn(warning, nil)
	}
}

func (f *faultLog) clientFailed(client netip.Addr, failure *linkerr.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.warnLocked(maxClientFaults, "a client's link failed", failure, []any{"client", client.Unmap().String()})
}

// brokerFailed logs each cause once for an outage.
func (f *faultLog) brokerFailed(link brokerLink, failure *linkerr.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outages[link][failure.Cause] ||
		!f.warnLocked(maxFaults, "a link to a broker failed", failure, link.attributes()) {
		return
	}
	if f.outages[link] == nil {
		// Brokers that have left the cluster never answer again.
		if len(f.outages) == maxFaults {
			clear(f.outages)
		}
		f.outages[link] = map[linkerr.Cause]bool{}
	}
	f.outages[link][failure.Cause] = true
}

// brokerAnswered ends an outage.
func (f *faultLog) brokerAnswered(link brokerLink) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outages[link] != nil {
		delete(f.outages, link)
		f.log.Info("a broker answers again", link.attributes()...)
	}
}

func (l brokerLink) attributes() []any {
	if l.principal == "" {
		return []any{"broker", l.addr}
	}
	return []any{"broker", l.addr, "as", l.principal}
}
