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
	// A ticket is replaced in the last 1/refreshDivisor of its life. Kafka's own client also uses the last fifth.
	refreshDivisor = 5
	// failureCacheTime is how long a failure is cached. Without it, many links would repeat a refused login, which
	// could lock the account.
	failureCacheTime = time.Second
	// A login that has a valid ticket waits at most refreshTimeout for a newer one. If that fails, the next attempt
	// comes after refreshSpacing, or after half of the ticket's remaining life if that is sooner.
	refreshTimeout = 4 * time.Second
	refreshSpacing = 30 * time.Second
)

// cacheEntry is the result of a fetch: a ticket or an error. After a failed refresh, it keeps the previous ticket if
// that is still valid.
type cacheEntry struct {
	ticket store.Ticket
	err    error
	// from is the digest of the keytab or ticket cache file that the fetch used.
	from      [sha256.Size]byte
	refreshAt time.Time
}

// newEntry computes refreshAt from the ticket's end, not from time.Now. That makes it a wall-clock time, which keeps
// advancing while the machine sleeps.
func newEntry(ticket store.Ticket, from credentials) cacheEntry {
	refreshAt := ticket.End.Add(-time.Until(ticket.End) / refreshDivisor)
	return cacheEntry{ticket: ticket, from: from.digest, refreshAt: refreshAt}
}

func failedEntry(err error, from credentials) cacheEntry {
	return cacheEntry{err: err, from: from.digest, refreshAt: time.Now().Add(failureCacheTime)}
}

// fresh reports whether the entry needs no refresh: the file is unchanged, and refreshAt has not come.
func (e cacheEntry) fresh(file credentials) bool {
	return e.from == file.digest && time.Now().Before(e.refreshAt)
}

// valid reports whether the ticket may be sent: it belongs to the file's principal, and it has not expired.
func (e cacheEntry) valid(file credentials) bool {
	return file.owner.Matches(e.ticket.Client) && time.Now().Before(e.ticket.End)
}

// ticketCache keeps each broker's service ticket in memory, for all logins. It is separate from the ticket cache file
// that kinit writes, which is [store.Cache].
type ticketCache struct {
	read  source
	fetch func(ctx context.Context, from credentials, host string) (store.Ticket, error)
	// fetchLock lets one login at a time fetch. It is a channel so that a login can stop waiting when its context ends.
	fetchLock chan struct{}

	mutex  sync.Mutex
	byHost map[string]cacheEntry
}

func newTicketCache(service string, read source, realms *krb5conf.Config) *ticketCache {
	return &ticketCache{
		read:      read,
		fetch:     newFetcher(service, realms).fetch,
		fetchLock: make(chan struct{}, 1),
		byHost:    map[string]cacheEntry{},
	}
}

func principalHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// ticketFor returns the ticket for a broker, and fetches it if the cached one is not fresh. While another login is
// fetching, it returns the cached ticket if that is still valid, and otherwise waits.
func (c *ticketCache) ticketFor(ctx context.Context, host string) (store.Ticket, error) {
	host = principalHost(host)
	from, err := c.read()
	if err != nil {
		return store.Ticket{}, err
	}
	last := c.lookUp(host)
	if last.fresh(from) {
		return last.ticket, last.err
	}
	select {
	case c.fetchLock <- struct{}{}:
	default:
		if last.valid(from) {
			return last.ticket, nil
		}
		select {
		case c.fetchLock <- struct{}{}:
		case <-ctx.Done():
			return store.Ticket{}, fmt.Errorf("waiting for the KDC: %w", ctx.Err())
		}
	}
	defer func() { <-c.fetchLock }()
	// Look again, because another login may have fetched the ticket before this one got the lock.
	if last = c.lookUp(host); !last.fresh(from) {
		last = c.refresh(ctx, from, host, last)
		if ctx.Err() == nil { // A failure that this link's cancellation caused must not fail other links.
			c.put(host, last)
		}
	}
	return last.ticket, last.err
}

// refresh fetches a new ticket. If that fails and the last ticket is still valid, it keeps the last ticket, so that
// logins work during an outage of the KDC.
func (c *ticketCache) refresh(ctx context.Context, from credentials, host string, last cacheEntry) cacheEntry {
	if last.valid(from) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(refreshTimeout, time.Until(last.ticket.End)))
		defer cancel()
	}
	ticket, err := c.fetch(ctx, from, host)
	switch {
	case err == nil:
		return newEntry(ticket, from)
	case last.valid(from):
		pause := min(refreshSpacing, time.Until(last.ticket.End)/2)
		return cacheEntry{ticket: last.ticket, from: from.digest, refreshAt: time.Now().Add(pause)}
	}
	return failedEntry(err, from)
}

func (c *ticketCache) lookUp(host string) cacheEntry {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.byHost[host]
}

// put stores an entry. It also deletes expired entries, so that the cache does not grow as brokers come and go.
func (c *ticketCache) put(host string, entry cacheEntry) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	maps.DeleteFunc(c.byHost, func(_ string, e cacheEntry) bool {
		return now.After(e.refreshAt) && now.After(e.ticket.End)
	})
	c.byHost[host] = entry
}
