package probe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// loginGate wraps the user's mechanism, so that a wrong password cannot lock an account through repeated failures. All
// links connect and do TLS at once. Then one link logs in while the others wait:
//   - If the login is accepted, all the others log in.
//   - If it is refused, none of the others logs in.
//   - If the link ends without an answer, the next link tries.
type loginGate struct {
	authenticator.Mechanism

	mu      sync.Mutex
	changed *sync.Cond
	trying  string // the address that is logging in now, if any
	proven  bool
	halted  bool
	refusal *linkerr.Error
	waits   map[string]wait
	// renewalErrors has, by address, the error with which the mechanism failed to start a renewal.
	renewalErrors map[string]error
}

// wait is the time that a link spent at the gate. The field until is zero unless the link was let through.
type wait struct{ from, until time.Time }

func newLoginGate(mechanism authenticator.Mechanism) *loginGate {
	l := &loginGate{Mechanism: mechanism, waits: map[string]wait{}, renewalErrors: map[string]error{}}
	l.changed = sync.NewCond(&l.mu)
	return l
}

func (l *loginGate) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if !link.SessionExpiry.IsZero() {
		return l.startRenewal(ctx, link)
	}
	if err := l.waitToLogIn(ctx, link.Addr); err != nil {
		return nil, err
	}
	return l.Mechanism.Start(ctx, link)
}

func (l *loginGate) Advice() string {
	if adviser, ok := l.Mechanism.(authenticator.Adviser); ok {
		return adviser.Advice()
	}
	return ""
}

func (l *loginGate) waitToLogIn(ctx context.Context, addr string) error {
	defer context.AfterFunc(ctx, func() { l.update(func() {}) })()
	l.mu.Lock()
	defer l.mu.Unlock()
	from := time.Now()
	l.waits[addr] = wait{from: from}
	for ctx.Err() == nil {
		switch {
		case l.refusal != nil:
			withheld := *l.refusal
			withheld.Addr = ""
			withheld.Err = fmt.Errorf("the login was not tried, since it failed at %s", l.refusal.Addr)
			return &withheld
		case !l.halted && (l.proven || l.trying == ""):
			l.trying, l.waits[addr] = addr, wait{from, time.Now()}
			return nil
		}
		l.changed.Wait()
	}
	return ctx.Err()
}

func (l *loginGate) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

// accepted opens the gate permanently. If another broker then refuses the same credentials, that broker is at fault.
func (l *loginGate) accepted() { l.update(func() { l.proven = true }) }

// halt lets no further link through.
func (l *loginGate) halt() { l.update(func() { l.halted = true }) }

// ended records the end of a link. It returns how long the link waited at the gate, and whether it ended
// without being let through.
func (l *loginGate) ended(addr string, failure *linkerr.Error) (waited time.Duration, withheld bool) {
	l.update(func() {
		if w, came := l.waits[addr]; came {
			if withheld = w.until.IsZero(); withheld {
				w.until = time.Now()
			}
			waited = w.until.Sub(w.from)
		}
		if l.proven || l.trying != addr {
			return
		}
		l.trying = ""
		// Also stop if the source of the credentials failed, because it may count failed attempts too.
		if failure != nil &&
			(failure.Cause == linkerr.BadCredentials || failure.Cause == linkerr.CredentialsUnavailable) {
			l.refusal = failure
		}
	})
	return waited, withheld
}
