//go:build !windows

package main

import "io"

// enableEscapes has nothing to do, since a terminal here takes escapes from the start.
func enableEscapes(io.Writer) bool { return true }
