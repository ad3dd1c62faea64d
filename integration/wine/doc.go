// Package wine runs the Windows build of the klink command under Wine, against a real broker. `make wine` runs it.
package wine
