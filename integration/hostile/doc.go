// Package hostile has only tests. They run misbehaving peers against a SASL_SSL server in a child process, on
// loopback. They check that good links keep working, and that the server's peak memory stays within bounds. They need
// Linux.
//
// With -full they run at full size and with the default limits, which takes minutes:
//
//	cd integration && go test ./hostile -v -parallel 1 -full
package hostile
