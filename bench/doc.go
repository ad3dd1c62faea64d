// Command bench compares klink with other implementations, which it calls peers. It prints tables, and writes
// out/results.json.
//
// Each client runs in its own process. Rounds are short, the clients run in a random order within each, and each ratio
// compares two runs of the same round. So noise on the machine affects all clients alike. A missed target is only
// reported. A wrong echo or a different cipher makes the command fail.
//
// The sections cpu, sasl, memory, scale and storm run against an echo server on loopback, and proxy against a fake
// broker. The sections reconnect, dialer and rpc run against a real broker. The real broker and the java peer need a
// JDK and Maven. The flag -h lists the choices, and ./chart draws the cpu section.
//
// To tune one case:
//
//	go run . -sections cpu -workloads bulk -peers nbio,floor -profile klink
//	go tool pprof out/bulk-klink.prof
package main
