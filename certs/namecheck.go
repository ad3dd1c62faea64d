package certs

// NameCheck says how a client compares the host that it dialled with the server's certificate. The chain is verified
// whichever check is chosen.
type NameCheck uint8

// The checks, from the strictest to the weakest.
const (
	// AlternativeNames accepts only the certificate's subject alternative names, as Go does.
	AlternativeNames NameCheck = iota
	// CommonNameToo also accepts the common name (CN), as Java does, and gives a warning when it does so. The CN can
	// match a DNS name, but never an IP address. It is used only if the certificate has no DNS name, the trust store is
	// not the system's, and the chain has no name constraints.
	CommonNameToo
	// AnyName accepts a certificate for any name. Anyone who has a certificate from a trusted CA can then pose as the
	// server.
	AnyName
)
