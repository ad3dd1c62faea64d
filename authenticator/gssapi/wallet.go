package gssapi

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
)

const (
	// A ticket is replaced in the last fifth of its life, as in Kafka's own client.
	lastPart = 5
	// failureMemory keeps many links from repeating a refused login, which could lock the account.
	failureMemory = time.Second
	// A login that has a valid ticket waits refreshTimeout for a newer one, and at most once in refreshSpacing.
	refreshTimeout = 4 * time.Second
	refreshSpacing = 30 * time.Second
)

// held is the outcome of a fetch, with the last ticket if that failed.
type held struct {
	ticket store.Ticket
	err    error
	// from is the digest of the file that it was fetched with.
	from      [sha256.Size]byte
	refreshAt time.Time
}

// hold counts back from the ticket's end, so as to go by the wall clock, which runs on while a machine sleeps.
func hold(ticket store.Ticket, from credentials) held {
	return held{ticket: ticket, from: from.digest, refreshAt: ticket.End.Add(-time.Until(ticket.End) / lastPart)}
}

func failed(err error, from credentials) held {
	return held{err: err, from: from.digest, refreshAt: time.Now().Add(failureMemory)}
}

func (h held) current(now credentials) bool {
	return h.from == now.digest && time.Now().Before(h.refreshAt)
}

func (h held) valid(now credentials) bool {
	return now.owner.Matches(h.ticket.Client) && time.Now().Before(h.ticket.End)
}

// wallet shares each broker's ticket between all logins.
type wallet struct {
	read  source
	fetch func(ctx context.Context, from credentials, host string) (store.Ticket, error)
	// turn lets one login at a time fetch. Unlike a mutex, it can be given up on.
	turn chan struct{}

	mutex  sync.Mutex
	byHost map[string]held
}

func newWallet(service string, read source, realms *krb5conf.Config) *wallet {
	return &wallet{read: read, fetch: newFetcher(service, realms).fetch, turn: make(chan struct{}, 1), byHost: map[string]held{}}
}

func principalHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

func (w *wallet) ticketFor(ctx context.Context, host string) (store.Ticket, error) {
	host = principalHost(host)
	from, err := w.read()
	if err != nil {
		return store.Ticket{}, err
	}
	last := w.lookUp(host)
	if last.current(from) {
		return last.ticket, last.err
	}
	select {
	case w.turn <- struct{}{}:
	default:
		if last.valid(from) {
			return last.ticket, nil
		}
		select {
		case w.turn <- struct{}{}:
		case <-ctx.Done():
			return store.Ticket{}, fmt.Errorf("waiting for the KDC: %w", ctx.Err())
		}
	}
	defer func() { <-w.turn }()
	if last = w.lookUp(host); !last.current(from) {
		last = w.refresh(ctx, from, host, last)
		if ctx.Err() == nil { // One link's end says nothing about the next.
			w.keep(host, last)
		}
	}
	return last.ticket, last.err
}

// refresh makes do with the last ticket while that is valid, so that logins outlast an outage of the KDC.
func (w *wallet) refresh(ctx context.Context, from credentials, host string, last held) held {
	if last.valid(from) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(refreshTimeout, time.Until(last.ticket.End)))
		defer cancel()
	}
	ticket, err := w.fetch(ctx, from, host)
	switch {
	case err == nil:
		return hold(ticket, from)
	case last.valid(from):
		return held{ticket: last.ticket, from: from.digest, refreshAt: time.Now().Add(min(refreshSpacing, time.Until(last.ticket.End)/2))}
	}
	return failed(err, from)
}

func (w *wallet) lookUp(host string) held {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.byHost[host]
}

// keep also forgets the brokers that have gone, so that a process of many weeks does not grow.
func (w *wallet) keep(host string, outcome held) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	now := time.Now()
	maps.DeleteFunc(w.byHost, func(_ string, h held) bool { return now.After(h.refreshAt) && now.After(h.ticket.End) })
	w.byHost[host] = outcome
}
