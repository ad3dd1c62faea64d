package authenticatortest

import (
	"context"
	"errors"
	"regexp"
	"sync"

	"github.com/klink/klink/internal/testkit/conform"
	"github.com/klink/klink/linkerr"
)

var saslName = regexp.MustCompile(`^[A-Z0-9_-]{1,20}$`)

func checkName(r *rig) {
	r.Scene("asking both halves for their names")
	switch name := r.client.Name(); {
	case !saslName.MatchString(name):
		r.Failf(named, "%q is not a valid SASL name", name)
	case r.server.Name() != name:
		r.Failf(named, "the client's half is %q and the server's %q", name, r.server.Name())
	}
}

func checkGoodLogin(r *rig) {
	r.Scene("logging in with the right secret")
	l := r.begin(r.ctx, r.client)
	for l.requireNothingPrintable(); !l.over; l.requireNothingPrintable() {
		l.step()
	}
	l.requireSuccess(logsIn)
}

func checkWrongSecret(r *rig) {
	r.Scene("logging in with the wrong secret")
	r.logIn(r.wrongClient).requireRefusal(refuses)
}

func checkRotation(r *rig) {
	if r.config.CachesSecret {
		return
	}
	for i, secret := range []string{r.config.Secret, r.config.WrongSecret, r.config.Secret} {
		r.Scene("the secret changes between logins, in login %d", i+1)
		r.client.use(always(secret))
		before := r.client.asked.Load()
		l := r.begin(r.ctx, r.client)
		if l.err == nil && r.client.asked.Load() == before {
			r.Failf(freshSecret, "Start did not ask for the secret")
		}
		if l.finish(); secret == r.config.Secret {
			l.requireSuccess(freshSecret)
		} else {
			l.requireRefusal(freshSecret)
		}
	}
}

func checkFailingSource(r *rig) {
	r.Scene("the source of the secret fails")
	client := r.coldClient()
	client.use(func(context.Context) (string, error) { return "", errors.New("the vault is sealed") })
	l := r.logIn(client)
	servedFromCache := r.config.CachesSecret && l.err == nil
	if !servedFromCache && (l.err == nil || l.err.Cause != linkerr.CredentialsUnavailable) {
		r.Failf(freshSecret, "the cause is not credentials-unavailable: the login %s", l.outcome())
	}
}

// checkInterleaving alternates the steps of three logins. It finds shared state without depending on a race.
func checkInterleaving(r *rig) {
	r.Scene("three logins alternate their steps, the second with the wrong secret")
	first, wrongClient := r.begin(r.ctx, r.client), r.client
	if r.config.CachesSecret {
		wrongClient = r.wrongClient
	}
	wrongClient.use(always(r.config.WrongSecret))
	second := r.begin(r.ctx, wrongClient)
	r.client.use(always(r.config.Secret))
	third := r.begin(r.ctx, r.client)
	for !first.over || !second.over || !third.over {
		first.step()
		second.step()
		third.step()
	}
	first.requireSuccess(separateLogins)
	second.requireRefusal(separateLogins)
	third.requireSuccess(separateLogins)
}

// checkParallelLogins lets the race detector find shared state.
func checkParallelLogins(r *rig) {
	var logins sync.WaitGroup
	for range 4 {
		logins.Go(func() {
			r.Adopt(r.Run(func(w *conform.Watch) {
				own := *r
				own.Watch = w
				own.Scene("several logins run in parallel")
				own.logIn(r.client).requireSuccess(separateLogins)
			}))
		})
	}
	logins.Wait()
}

func checkCancelling(r *rig) {
	r.Scene("the link ends while the source of the secret is slow")
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	client := r.coldClient()
	client.use(func(given context.Context) (string, error) {
		cancel()
		select {
		case <-given.Done():
		case <-r.ctx.Done():
		}
		return "", context.Canceled
	})
	if l := r.begin(ctx, client).finish(); l.err == nil && !r.config.CachesSecret {
		r.Failf(returns, "the login %s", l.outcome())
	}

	// A step that does not wait may ignore its context. So these logins may succeed or fail, but they must end.
	client = r.coldClient()
	client.use(always(r.config.Secret))
	for steps, over := 0, false; !over; steps++ {
		r.Scene("the link ends after %d steps", steps)
		ctx, cancel := context.WithCancel(r.ctx)
		l := r.begin(ctx, client)
		for range steps {
			l.step()
		}
		over = l.over
		cancel()
		l.finish()
	}
	r.Scene("logging in after other logins were cancelled")
	r.logIn(client).requireSuccess(separateLogins)
}
