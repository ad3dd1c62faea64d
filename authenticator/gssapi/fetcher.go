package gssapi

import (
	"context"
	"errors"
	"time"

	"github.com/klink/klink/authenticator/gssapi/internal/kdc"
	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
)

// fetcher gets tickets for brokers. It is not safe for concurrent use.
type fetcher struct {
	service string
	realms  *krb5conf.Config
	kdc     *kdc.Client
	// login caches the ticket-granting ticket that was obtained with the keytab.
	login cacheEntry
}

func newFetcher(service string, realms *krb5conf.Config) *fetcher {
	return &fetcher{service: service, realms: realms, kdc: kdc.New(realms)}
}

// fetch returns a ticket for host. It first tries the host name as dialled. It asks DNS for the canonical name only if
// the KDC does not know that name, because DNS is easier to forge than Kerberos.
func (f *fetcher) fetch(ctx context.Context, from credentials, host string) (store.Ticket, error) {
	ticket, err := f.fetchAs(ctx, from, host)
	if errors.Is(err, kdc.ErrUnknownServer) {
		if canonical := principalHost(f.realms.CanonicalHost(ctx, host)); canonical != "" && canonical != host {
			return f.fetchAs(ctx, from, canonical)
		}
	}
	return ticket, err
}

func (f *fetcher) fetchAs(ctx context.Context, from credentials, host string) (store.Ticket, error) {
	server := store.Principal{Name: []string{f.service, host}, Realm: f.realms.RealmOf(host)}
	if ticket, found := from.cache.Latest(server); found && time.Now().Before(ticket.End) {
		return ticket, nil
	}
	granting, err := f.grantingTicket(ctx, from)
	if err != nil {
		return store.Ticket{}, err
	}
	ticket, err := f.kdc.ServiceTicket(ctx, granting, server)
	if err != nil && ctx.Err() == nil && !errors.Is(err, kdc.ErrUnknownServer) {
		f.login = cacheEntry{} // The KDC may no longer accept the ticket-granting ticket.
	}
	return ticket, err
}

// grantingTicket returns the ticket-granting ticket. It reads it from kinit's ticket cache, or logs in with the keytab.
func (f *fetcher) grantingTicket(ctx context.Context, from credentials) (store.Ticket, error) {
	if from.keys == nil {
		return cachedGrantingTicket(from)
	}
	if !f.login.fresh(from) {
		ticket, err := f.kdc.Login(ctx, from.keys)
		switch {
		case err == nil:
			f.login = newEntry(ticket, from)
		case ctx.Err() == nil:
			f.login = failedEntry(err, from)
		default:
			return store.Ticket{}, err
		}
	}
	return f.login.ticket, f.login.err
}

func cachedGrantingTicket(from credentials) (store.Ticket, error) {
	ticket, found := from.cache.Latest(store.Granter(from.owner.Realm, from.owner.Realm))
	switch {
	case !found:
		return store.Ticket{}, unavailable(hintKinit, "the ticket cache %s has no ticket-granting ticket", from.path)
	case !time.Now().Before(ticket.End):
		return store.Ticket{}, unavailable(hintKinit, "the ticket of %s in %s expired at %s",
			from.owner, from.path, ticket.End.Format(time.RFC3339))
	}
	return ticket, nil
}
