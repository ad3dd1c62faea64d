package probe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// logins is the user's mechanism, behind a gate that keeps a wrong password from locking an account. Links
// do all that comes before the credentials at once. Then one logs in while the others wait: they all follow
// if it is accepted, none does if it is refused, and the next has its turn if it ends without a verdict.
type logins struct {
	authenticator.Mechanism

	mu      sync.Mutex
	changed *sync.Cond
	trying  string // the address whose turn it is, if any
	proven  bool
	halted  bool
	refusal *linkerr.Error
	waits   map[string]wait
	// unrenewed has, by address, why there were no credentials for a renewal.
	unrenewed map[string]error
}

// wait is a link's time at the gate. It has no end unless the link was let through.
type wait struct{ from, until time.Time }

func newLogins(mechanism authenticator.Mechanism) *logins {
	l := &logins{Mechanism: mechanism, waits: map[string]wait{}, unrenewed: map[string]error{}}
	l.changed = sync.NewCond(&l.mu)
	return l
}

func (l *logins) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if !link.SessionExpiry.IsZero() {
		return l.startRenewal(ctx, link)
	}
	if err := l.awaitTurn(ctx, link.Addr); err != nil {
		return nil, err
	}
	return l.Mechanism.Start(ctx, link)
}

func (l *logins) Advice() string {
	if adviser, ok := l.Mechanism.(authenticator.Adviser); ok {
		return adviser.Advice()
	}
	return ""
}

func (l *logins) awaitTurn(ctx context.Context, addr string) error {
	defer context.AfterFunc(ctx, func() { l.update(func() {}) })()
	l.mu.Lock()
	defer l.mu.Unlock()
	from := time.Now()
	l.waits[addr] = wait{from: from}
	for ctx.Err() == nil {
		switch {
		case l.refusal != nil:
			withheld := *l.refusal
			withheld.Addr, withheld.Err = "", fmt.Errorf("the login was not tried, since it failed at %s", l.refusal.Addr)
			return &withheld
		case !l.halted && (l.proven || l.trying == ""):
			l.trying, l.waits[addr] = addr, wait{from, time.Now()}
			return nil
		}
		l.changed.Wait()
	}
	return ctx.Err()
}

func (l *logins) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

// accepted opens the gate for good. A broker that refuses what another took has a fault of its own.
func (l *logins) accepted() { l.update(func() { l.proven = true }) }

// halt lets no further link through.
func (l *logins) halt() { l.update(func() { l.halted = true }) }

// ended takes the end of a link. It returns how long that stood at the gate, and whether it ended there.
func (l *logins) ended(addr string, failure *linkerr.Error) (waited time.Duration, withheld bool) {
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
		// A source of credentials that has failed may count attempts too.
		if failure != nil && (failure.Cause == linkerr.BadCredentials || failure.Cause == linkerr.CredentialsUnavailable) {
			l.refusal = failure
		}
	})
	return waited, withheld
}
