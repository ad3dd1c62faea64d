// Command bench measures klink beside its peers, and prints tables and writes out/results.json.
//
// Each client is a process of its own. Rounds are short and shuffled, and each ratio pairs two runs of one
// round, so that a noisy machine harms all alike. A missed target is reported, and is no failure; a wrong echo
// or another cipher is.
//
// The sections cpu, sasl, memory, scale and storm run against an echo server on loopback, and reconnect, dialer
// and rpc against a real broker. That and the java peer need a JDK and Maven. The flag -h lists the choices, and
// ./chart draws the cpu section.
//
// To tune one case:
//
//	go run . -sections cpu -workloads bulk -peers nbio,floor -profile klink
//	go tool pprof out/bulk-klink.prof
package main
