// Package rotation decides when to try credentials again after a peer has refused them.
//
// When a secret is rotated, the two ends of a link never get the new secret at the same moment. So a refusal is
// retriable if the credentials come from a source that can change, and a peer has accepted credentials from that source
// before.
package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	// A pause lasts as long as the peer has been refusing the same credentials, within these limits. For example, after
	// 4 s of refusals the next pause is 4 s. So the pauses double, however many links are retrying.
	minPause = time.Second
	maxPause = 30 * time.Second
	// maxPeers limits the refusals that are remembered. The map is emptied when it is full.
	maxPeers = 4096

	retryHint = "credentials from this source have worked before, so they may be in the middle of a rotation"
)

var seed = maphash.MakeSeed()

// Revision returns a hash of values. Its seed is random, so it cannot be used to test guesses at a secret.
func Revision(values ...string) uint64 {
	var hash maphash.Hash
	hash.SetSeed(seed)
	for _, value := range values {
		_, _ = fmt.Fprintf(&hash, "%d:%s", len(value), value) // A write to a hash cannot fail.
	}
	return hash.Sum64()
}

// Tracker remembers which peers have accepted or refused the credentials of one source. It is safe for concurrent use.
// A nil Tracker stands for credentials that cannot change, and returns every refusal unchanged.
type Tracker struct {
	watcher watcher

	mu sync.Mutex
	// accepted is set once any peer has accepted credentials from the source.
	accepted bool
	// refusals has an entry for each address whose last answer was a refusal.
	refusals map[string]*refusal
}

type refusal struct {
	// revision identifies the credentials of the latest attempt. It is valid only if hasRevision is set. The source is
	// not asked for a revision before the first refusal, so that a successful login reads the source only once.
	revision    uint64
	hasRevision bool
	// since is when the peer first refused this revision, and until is the end of the current pause.
	since, until time.Time
	// err is the error of the attempt that started the pause.
	err *linkerr.Error
}

// NewTracker returns a tracker for a source. The result of revision must change when the credentials do.
func NewTracker(revision func(context.Context) uint64) *Tracker {
	return &Tracker{watcher: watcher{revision: revision}, refusals: map[string]*refusal{}}
}

// Begin must be called before each attempt, and may block. If addr has refused the same credentials and the pause is
// not over, it returns that refusal, and the caller must not make the attempt.
func (t *Tracker) Begin(ctx context.Context, addr string) *linkerr.Error {
	if t == nil || !t.hasRefused(addr) {
		return nil
	}
	revision := t.watcher.revision(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch last := t.refusals[addr]; {
	case last == nil:
	case !last.hasRevision || last.revision != revision:
		*last = refusal{revision: revision, hasRevision: true}
	case time.Now().Before(last.until):
		return last.err
	}
	return nil
}

func (t *Tracker) hasRefused(addr string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.refusals[addr] != nil
}

// Accepted records that addr has accepted the credentials.
func (t *Tracker) Accepted(addr string) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.accepted = true
	delete(t.refusals, addr)
}

// Refused records a failure that other credentials could fix, and returns the error to report. It does not block.
//
// If no peer has ever accepted the source's credentials, the failure is returned unchanged. Otherwise it becomes
// retriable. The first refusal by a peer can be retried at once, and later ones wrap a [*Pause].
func (t *Tracker) Refused(addr string, failure *linkerr.Error) *linkerr.Error {
	if t == nil || errors.As(failure, new(*Pause)) {
		return failure
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.accepted {
		return failure
	}
	retriable := *failure
	retriable.Retriable, retriable.Hint = true, retryHint
	if failure.Hint != "" {
		retriable.Hint = failure.Hint + "; " + retryHint
	}
	switch last := t.refusals[addr]; {
	case last == nil:
		if len(t.refusals) == maxPeers {
			clear(t.refusals)
		}
		t.refusals[addr] = &refusal{}
	case last.hasRevision:
		last.extend(time.Now())
		detail := cmp.Or[error](failure.Err, failure.Cause)
		retriable.Err = &Pause{Until: last.until, detail: detail, revision: last.revision, watcher: &t.watcher}
		last.err = new(retriable)
	}
	return &retriable
}

// extend starts the next pause, unless one is running.
func (r *refusal) extend(now time.Time) {
	if r.since.IsZero() {
		r.since = now
	}
	if !now.Before(r.until) {
		r.until = now.Add(min(max(now.Sub(r.since), minPause), maxPause))
	}
}

// PasswordRevision returns the [Revision] of the user and the password that credentials returns now. It returns zero if
// credentials is nil or fails.
func PasswordRevision(
	ctx context.Context, credentials func(context.Context) (user, password string, err error),
) uint64 {
	if credentials == nil {
		return 0
	}
	user, password, err := credentials(ctx)
	if err != nil {
		return 0
	}
	return Revision(user, password)
}
