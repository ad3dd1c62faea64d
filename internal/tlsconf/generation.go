package tlsconf

import (
	"crypto/tls"
	"sync"

	"github.com/klink/klink/certs"
)

// generations replaces the Resumer whenever the stores change, so that no session is resumed after a change of identity
// or trust. The Resumer is a client's session cache, or a server's ticket keys.
type generations[Resumer any] struct {
	stores *certs.Stores // nil if the tls.Config has all the material
	fresh  func() Resumer

	mu       sync.Mutex
	started  bool
	material *certs.Material
	resumer  Resumer
}

// current returns the stores' current material and its Resumer. It reads files, so it may block. The material is nil if
// there are no stores.
func (g *generations[Resumer]) current(h *Handshake, run CallbackRunner) (*certs.Material, Resumer) {
	var material *certs.Material
	if g.stores != nil {
		var stale error
		run(func() { material, stale = g.stores.Current() })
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

// apply replaces the identities and the trusted CAs in config with those that material has. material may be nil.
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
