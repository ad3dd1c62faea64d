package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klink/klink/certs"
)

// expiry follows when this end's own certificate ends. It is safe for concurrent use.
type expiry struct {
	stores *certs.Stores
	fixed  time.Time
	// supplied is the end of what a callback gave last. No callback is called just to ask.
	supplied atomic.Pointer[time.Time]
}

// WatchClient returns the copy of config that a client's links must use, and a function that says when its
// certificate ends. Stores may be nil.
func WatchClient(config *tls.Config, stores *certs.Stores) (*tls.Config, func() time.Time) {
	config, e := config.Clone(), &expiry{stores: stores}
	if config.GetClientCertificate = noting(e, config.GetClientCertificate); config.GetClientCertificate == nil {
		e.fixed = firstEnd(config.Certificates...)
	}
	return config, e.first
}

// WatchServer is [WatchClient] for a server.
func WatchServer(config *tls.Config, stores *certs.Stores) (*tls.Config, func() time.Time) {
	config, e := config.Clone(), &expiry{stores: stores, fixed: firstEnd(config.Certificates...)}
	config.GetCertificate = noting(e, config.GetCertificate)
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			e.note(chosen.Certificates...)
			chosen = chosen.Clone()
			chosen.GetCertificate = noting(e, chosen.GetCertificate)
			return chosen, nil
		}
	}
	return config, e.first
}

func noting[Request any](e *expiry, fetch func(Request) (*tls.Certificate, error)) func(Request) (*tls.Certificate, error) {
	if fetch == nil {
		return nil
	}
	return func(request Request) (*tls.Certificate, error) {
		identity, err := fetch(request)
		if identity != nil && err == nil {
			e.note(*identity)
		}
		return identity, err
	}
}

func (e *expiry) note(identities ...tls.Certificate) {
	if end := firstEnd(identities...); !end.IsZero() {
		e.supplied.Store(&end)
	}
}

// first returns the first end, or zero if none is known. It looks at the stores' files, as a handshake would.
func (e *expiry) first() time.Time {
	if e.stores != nil {
		// After a failed reload it is the last good material, which is what links use too.
		if material, _ := e.stores.Current(); len(material.Identities) > 0 {
			return firstEnd(material.Identities...)
		}
	}
	if supplied := e.supplied.Load(); supplied != nil && (e.fixed.IsZero() || supplied.Before(e.fixed)) {
		return *supplied
	}
	return e.fixed
}

func firstEnd(identities ...tls.Certificate) time.Time {
	var ends []time.Time
	for _, identity := range identities {
		leaf := identity.Leaf
		if leaf == nil && len(identity.Certificate) > 0 {
			leaf, _ = x509.ParseCertificate(identity.Certificate[0]) // The handshake reports one that is broken.
		}
		if leaf != nil {
			ends = append(ends, leaf.NotAfter)
		}
	}
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ends, time.Time.Compare)
}
