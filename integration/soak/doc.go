// Package soak keeps records flowing through the selector and the dialer while the brokers of a real cluster
// are restarted, killed and paused in turn. Run it with `make soak`; without -duration it is skipped.
package soak
