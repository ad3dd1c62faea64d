package tlsconf

import (
	"crypto/tls"
	"sync"

	"github.com/klink/klink/certs"
)

// generations ties what resumes a session, a cache or ticket keys, to one state of the stores, so that no
// session outlives a change of identity or trust.
type generations[Resumer any] struct {
	stores *certs.Stores // nil if the tls.Config has all the material
	fresh  func() Resumer

	mu       sync.Mutex
	started  bool
	material *certs.Material
	resumer  Resumer
}

// current reads files, so it may block. The material is nil without stores.
func (g *generations[Resumer]) current(h *Handshake, foreign Foreign) (*certs.Material, Resumer) {
	var material *certs.Material
	if g.stores != nil {
		var stale error
		foreign(func() { material, stale = g.stores.Current() })
		if stale != nil {
			h.warn("the stores have changed and cannot be loaded, so the last good ones are in use: " + stale.Error())
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.started || g.material != material {
		g.started, g.material, g.resumer = true, material, g.fresh()
	}
	return material, g.resumer
}

// apply puts material in config.
func apply(material *certs.Material, config *tls.Config) {
	if material == nil {
		return
	}
	if len(material.Identities) > 0 {
		config.Certificates = material.Identities
		config.GetCertificate, config.GetClientCertificate = nil, nil // crypto/tls would prefer them.
	}
	if material.Roots != nil {
		config.RootCAs, config.ClientCAs = material.Roots, material.ClientRoots
	}
}
