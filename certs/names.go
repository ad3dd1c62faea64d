package certs

// NameCheck is how a client compares the host that it dialled with the server's certificate. The chain is
// verified under all of them.
type NameCheck uint8

// The checks, from the strictest.
const (
	// AlternativeNames takes only the certificate's subject alternative names, as Go does.
	AlternativeNames NameCheck = iota
	// CommonNameToo also takes the CN, as Java does, with a warning. The CN stands in for a DNS name, never
	// for an IP address, and only where the certificate has no DNS name, the trust store is not the system's,
	// and the chain has no name constraints.
	CommonNameToo
	// AnyName takes a certificate for any name, so whoever holds one from a trusted CA can pose as the server.
	AnyName
)
