package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klink/klink/certs"
)

// expiry tracks when this end's own certificate expires. It is safe for concurrent use.
type expiry struct {
	stores *certs.Stores
	// fixed is the earliest expiry in tls.Config.Certificates, or zero.
	fixed time.Time
	// supplied is the expiry of the certificate that a callback returned most recently. Callbacks are only observed,
	// and never called just to find the expiry.
	supplied atomic.Pointer[time.Time]
}

// WatchClient returns a copy of config, and a function that returns when the client's certificate expires. The client's
// links must use the copy, whose callbacks record the expiry. stores may be nil.
func WatchClient(config *tls.Config, stores *certs.Stores) (*tls.Config, func() time.Time) {
	config, e := config.Clone(), &expiry{stores: stores}
	config.GetClientCertificate = recordingExpiry(e, config.GetClientCertificate)
	if config.GetClientCertificate == nil {
		e.fixed = earliestExpiry(config.Certificates...)
	}
	return config, e.earliest
}

// WatchServer is [WatchClient] for a server.
func WatchServer(config *tls.Config, stores *certs.Stores) (*tls.Config, func() time.Time) {
	config, e := config.Clone(), &expiry{stores: stores, fixed: earliestExpiry(config.Certificates...)}
	config.GetCertificate = recordingExpiry(e, config.GetCertificate)
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			e.record(chosen.Certificates...)
			chosen = chosen.Clone()
			chosen.GetCertificate = recordingExpiry(e, chosen.GetCertificate)
			return chosen, nil
		}
	}
	return config, e.earliest
}

// recordingExpiry wraps fetch, so that e records the expiry of each certificate that it returns.
func recordingExpiry[Request any](
	e *expiry, fetch func(Request) (*tls.Certificate, error),
) func(Request) (*tls.Certificate, error) {
	if fetch == nil {
		return nil
	}
	return func(request Request) (*tls.Certificate, error) {
		identity, err := fetch(request)
		if identity != nil && err == nil {
			e.record(*identity)
		}
		return identity, err
	}
}

func (e *expiry) record(identities ...tls.Certificate) {
	if end := earliestExpiry(identities...); !end.IsZero() {
		e.supplied.Store(&end)
	}
}

// earliest returns the earliest expiry, or zero if none is known. It checks the stores' files, as a handshake would.
func (e *expiry) earliest() time.Time {
	if e.stores != nil {
		// After a failed reload, Current returns the last good material, which links use too.
		if material, _ := e.stores.Current(); len(material.Identities) > 0 {
			return earliestExpiry(material.Identities...)
		}
	}
	if supplied := e.supplied.Load(); supplied != nil && (e.fixed.IsZero() || supplied.Before(e.fixed)) {
		return *supplied
	}
	return e.fixed
}

func earliestExpiry(identities ...tls.Certificate) time.Time {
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
