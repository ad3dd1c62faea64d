// Command bench compares the client CPU that klink and its peers spend on a frame over TLS.
//
// Each client is a process of its own, and all talk to one echo server. Rounds are short and shuffled, and
// each ratio pairs two runs of one round, so that a noisy machine harms all alike.
package main
