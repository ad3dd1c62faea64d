package socket

import "golang.org/x/sys/unix"

// windowClosed reports whether the peer last advertised a receive window of zero. It still works after TCP has given
// up. Linux before 5.4 always reports a Snd_wnd of zero, so Rwnd_limited must also show that the window has delayed a
// send.
func windowClosed(fd uintptr) bool {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.Snd_wnd == 0 && info.Rwnd_limited > 0
}

func unsent(fd uintptr) int {
	n, _ := unix.IoctlGetInt(int(fd), unix.SIOCOUTQNSD) // After an error, n is 0.
	return n
}
