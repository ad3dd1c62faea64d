// Package keycloak logs in to a real broker with tokens from a real identity provider. It is slow and downloads 176
// MB, so `make test` leaves it out. Run it with `make keycloak` or `make test-all`.
package keycloak
