package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/klink/klink/internal/limited"
)

const (
	cacheFormat3 = 0x0503
	cacheFormat4 = 0x0504
)

// Cache is the content of a ticket cache.
type Cache struct {
	Owner   Principal
	Tickets []Ticket
}

// LocateCache returns a function that finds the file of a named cache. It is a function because kinit and kswitch can
// change which file of a DIR collection is the current one.
func LocateCache(name string) (func() (string, error), error) {
	kind, path, found := strings.Cut(name, ":")
	if !found || len(kind) == 1 || strings.ContainsAny(kind, `/\`) { // One letter is a Windows drive.
		kind, path = "FILE", name
	}
	kind = strings.ToUpper(kind)
	if kind != "FILE" && kind != "DIR" {
		return nil, fmt.Errorf("the ticket cache is of the type %s, and klink reads only FILE and DIR", kind)
	}
	path, member := strings.CutPrefix(path, ":")
	path, err := filepath.Abs(path)
	if kind == "FILE" || member {
		return func() (string, error) { return path, nil }, err
	}
	return func() (string, error) {
		primary, err := limited.ReadRegular(filepath.Join(path, "primary"), MaxSize)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		return filepath.Join(path, filepath.Base(cmp.Or(strings.TrimSpace(string(primary)), "tkt"))), nil
	}, err
}

// ParseCache reads MIT's file format. Errors continue a sentence that names the file.
func ParseCache(data []byte) (Cache, error) {
	file := reader{rest: data}
	format := file.number(2)
	switch {
	case len(data) == 0:
		return Cache{}, errors.New("is empty")
	case format == cacheFormat4:
		file.counted(2) // The header.
	case format != cacheFormat3:
		return Cache{}, errors.New("is not a ticket cache of version 3 or 4")
	}
	cache := Cache{Owner: file.typedPrincipal()}
	if file.short {
		return Cache{}, errors.New("is cut short or damaged")
	}
	for len(file.rest) > 0 {
		// A truncated last ticket is skipped, because another program may be appending it now.
		if ticket := file.ticket(format); !file.short && cache.Owner.Matches(ticket.Client) {
			cache.Tickets = append(cache.Tickets, ticket)
		}
	}
	return cache, nil
}

// Latest returns the ticket for a server that ends last, if there is one.
func (c Cache) Latest(server Principal) (latest Ticket, found bool) {
	for _, ticket := range c.Tickets {
		if server.Matches(ticket.Server) && ticket.End.After(latest.End) {
			latest, found = ticket, true
		}
	}
	return latest, found
}

func (r *reader) typedPrincipal() Principal {
	r.bytes(4)
	return r.principal(4)
}

func (r *reader) ticket(format uint32) Ticket {
	ticket := Ticket{Client: r.typedPrincipal(), Server: r.typedPrincipal()}
	if format == cacheFormat3 {
		r.bytes(2) // It has the key's type twice.
	}
	ticket.SessionKey.KeyType = int32(r.number(2))
	ticket.SessionKey.KeyValue = r.counted(4)
	r.bytes(8) // The times of the login and of the start.
	ticket.End = time.Unix(int64(r.number(4)), 0)
	r.bytes(9)    // The end of renewals, the user-to-user mark and the flags.
	for range 2 { // Addresses, then authorization data.
		for count := r.number(4); count > 0 && !r.short; count-- {
			r.bytes(2)
			r.counted(4)
		}
	}
	ticket.Encoded = r.counted(4)
	r.counted(4) // The second ticket.
	return ticket
}
