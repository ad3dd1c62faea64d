// Package keycloak logs in to a real broker with tokens from a real identity provider. It is slow and downloads
// 176 MB, so only `make test-all` runs it.
package keycloak
