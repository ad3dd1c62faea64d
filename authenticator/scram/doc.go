// Package scram is SASL/SCRAM-SHA-256 and SCRAM-SHA-512 (RFC 5802, RFC 7677) as Kafka speaks them.
// Most users call [SHA512] or [SHA256]:
//
//	klink.Config{TLS: tlsConfig, SASL: scram.SHA512("alice", password)}
//
// [From] is for a password that rotates, [DelegationToken] for a token that a broker issued, and [Server]
// checks logins.
//
// Share one mechanism between links. Deriving a key from a password is slow by design, and a mechanism
// does it once for all its links, for up to 64 passwords with 64 salts each.
//
// The client refuses, with the cause server-unverified, a server that does not prove that it holds the user's
// keys, or that asks for fewer than 4,096 or more than 1,000,000 iterations.
//
// As in Kafka, names and passwords are not normalised (no SASLprep), and there is no channel binding.
// The client runs on github.com/xdg-go/scram.
package scram
