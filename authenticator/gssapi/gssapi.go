// Package gssapi is the client's half of SASL/GSSAPI (RFC 4752), which is Kerberos. Most users call [New] once,
// and share the mechanism between all their links:
//
//	mechanism, err := gssapi.New(gssapi.Config{Keytab: "/etc/orders.keytab", Principal: "orders@EXAMPLE.COM"})
//	klink.Config{TLS: tlsConfig, SASL: mechanism}
//
// Tickets are fetched during logins, so nothing runs in the background and nothing needs to be closed. Kerberos
// protects only the login. Use TLS to protect the traffic after it.
package gssapi

import (
	"cmp"
	"context"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/gssapi/internal/kdc"
	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
)

const defaultService = "kafka"

// Config says who logs in. The zero value uses the tickets that kinit has stored.
type Config struct {
	// Keytab is the path of a keytab. It is read at each login, so it may be replaced.
	Keytab string
	// Cache names a ticket cache of the type FILE or DIR. It is read at each login. Do not set it together with Keytab.
	// If both are empty, the cache is KRB5CCNAME, or else the default in krb5.conf.
	Cache string
	// Principal is name or name@REALM. It is needed only for a keytab that has several principals. If it is set with a
	// ticket cache, the cache must belong to it.
	Principal string
	// Service is the first part of the brokers' principals. The default is "kafka".
	Service string
	// Krb5Conf is the path of krb5.conf. The default is KRB5_CONFIG, or else /etc/krb5.conf.
	Krb5Conf string
}

// New reads krb5.conf and checks the keytab, without calling the KDC. A ticket cache need not exist yet.
// Errors have the cause config.
func New(config Config) (authenticator.Mechanism, error) {
	service := cmp.Or(config.Service, defaultService)
	if strings.ContainsAny(service, "/@") {
		return nil, misconfigured(`give only its first part, such as "kafka"`, "the service name is a whole principal")
	}
	realms, err := krb5conf.Load(config.Krb5Conf)
	if err != nil {
		return nil, misconfigured("correct the file, or name another in KRB5_CONFIG", "%w", err)
	}
	read, err := newSource(config, realms)
	if err != nil {
		return nil, err
	}
	tickets := newTicketCache(service, read, realms)
	return mechanism{service, read, func(ctx context.Context, host string) (authenticator.Exchange, error) {
		ticket, err := tickets.ticketFor(ctx, host)
		if err != nil {
			return nil, linkerr.From(err, linkerr.CredentialsUnavailable)
		}
		return newExchange(ticket), nil
	}}, nil
}

type mechanism struct {
	service string
	read    source
	// start is a closure so that %+v cannot print the keys.
	start func(ctx context.Context, host string) (authenticator.Exchange, error)
}

func (mechanism) Name() string { return "GSSAPI" }

func (m mechanism) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	return m.start(ctx, link.Host)
}

// Revision changes with the content of the keytab or the ticket cache.
func (m mechanism) Revision(context.Context) uint64 {
	current, _ := m.read() // The digest is zero while the file cannot be read.
	return rotation.Revision(string(current.digest[:]))
}

// Advice lists the causes of a refusal that remain once the KDC has issued a ticket. The broker gives no reason.
func (m mechanism) Advice() string {
	return "the KDC issued a ticket, so check that the broker runs as " + m.service + "/<the host dialled> " +
		"with a current keytab, allows the ticket's key type, and has the right time"
}

func misconfigured(hint, format string, args ...any) error {
	return kdc.Hinted(linkerr.Config, hint, format, args...).At("", linkerr.StageConfig)
}
