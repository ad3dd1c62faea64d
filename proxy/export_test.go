package proxy

// TreatAsExposed has a proxy on loopback act as if other hosts could reach it.
func (p *Proxy) TreatAsExposed() { p.identities.exposed = true }
