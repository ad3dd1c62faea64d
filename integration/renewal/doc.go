// Package renewal tests the selector through many renewals (re-authentications, KIP-368). It starts its own broker,
// whose sessions last five seconds.
package renewal
