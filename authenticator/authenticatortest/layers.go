package authenticatortest

import (
	"errors"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/conform"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport/sasl"
)

// saslLink returns a link whose renewal is due at once, so that its first request waits for a renewal.
func (r *rig) saslLink(c *client, blame conform.Rule) conform.Link {
	client := sasl.Client(sasl.ClientConfig{Mechanism: c.Mechanism, RenewAfter: time.Nanosecond})
	server := sasl.Server(sasl.ServerConfig{
		Mechanisms:      []authenticator.ServerMechanism{r.server},
		SessionLifetime: time.Hour,
		FailureDelay:    -1,
	})
	link := r.certificates.layers(r.certificates.client)
	link.Client, link.Server, link.Blame = append(link.Client, client), append(link.Server, server), blame
	return link
}

func checkThroughLayers(r *rig) {
	r.Scene("logging in through klink's SASL layers")
	r.saslLink(r.client, logsIn).Run(r.Watch, func(p *conform.Pair) {
		p.Deliver()
		r.Scene("renewing the session through klink's SASL layers")
		p.Blame, p.Ahead = renews, time.Millisecond // A coarse clock may not have advanced since the login.
		p.Client.Send(40)
		p.Deliver()
		_, peers := p.Server.Peers()
		if peer := peers[len(peers)-1]; peer.SASL.Renewals == 0 || peer.Principal != r.config.Principal {
			r.Failf(renews, "the server has a session for %q that was renewed %d times",
				peer.Principal, peer.SASL.Renewals)
		}
	})

	r.Scene("logging in with the wrong secret through klink's SASL layers")
	r.saslLink(r.wrongClient, refuses).Run(r.Watch, func(p *conform.Pair) {
		p.Client.MayFail, p.Server.MayFail = true, true
		p.Until("both ends to fail", func() bool { return p.Client.Err != nil && p.Server.Err != nil })
		r.requireNoSecret("the client's error", p.Client.Err)
		r.requireNoSecret("the server's error", p.Server.Err)
		if err := p.Client.Err; !errors.Is(err, linkerr.BadCredentials) && !errors.Is(err, linkerr.ServerUnverified) {
			r.Failf(refuses, "the cause is not bad-credentials: %v", err)
		}
	})
}
