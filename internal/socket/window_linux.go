package socket

import "golang.org/x/sys/unix"

// windowClosed reports whether the peer's last acknowledgement had no room for more data. It works after TCP has
// given up. Linux before 5.4 leaves Snd_wnd at zero, so the window must also have held a send back.
func windowClosed(fd uintptr) bool {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.Snd_wnd == 0 && info.Rwnd_limited > 0
}

func unsent(fd uintptr) int {
	n, _ := unix.IoctlGetInt(int(fd), unix.SIOCOUTQNSD) // A socket that cannot tell counts as empty.
	return n
}
