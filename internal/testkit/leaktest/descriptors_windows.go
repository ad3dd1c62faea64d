package leaktest

import "golang.org/x/sys/windows"

var underWine = windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil

// Descriptors returns how many of the first 512 handles are files, pipes or sockets. Wine allocates the lowest free
// handle, so a leak shows among those. On real Windows it returns 0, because Windows allocates handles in another
// order, and Winsock opens files of its own.
func Descriptors() (open int) {
	if !underWine {
		return 0
	}
	for i := range windows.Handle(512) {
		if _, err := windows.GetFileType(4 * (i + 1)); err == nil {
			open++
		}
	}
	return open
}
