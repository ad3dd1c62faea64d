package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version names the Go release too, since that is where klink's TLS comes from.
func version() string {
	module := "(unknown)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		module = build.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
