// Package renewal tests the selector through many renewals (KIP-368), against a broker of its own whose
// sessions last five seconds.
package renewal
