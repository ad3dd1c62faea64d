// Package hostile has only tests. They set hostile peers on a SASL_SSL server in a child process, on loopback,
// and check that good links keep working and that its peak memory stays within bounds. They need Linux.
//
// With -full they run at full size and with the default limits, which takes minutes:
//
//	cd integration && go test ./hostile -v -parallel 1 -full
package hostile
