package keycloak

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// boundAddresses returns the local address of each TCP and UDP socket of a process, from Linux's /proc.
func boundAddresses(t *testing.T, pid int) []netip.AddrPort {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // It may have been closed since.
		open[target] = true
	}
	var addresses []netip.AddrPort
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		content, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table))
		if os.IsNotExist(err) { // The kernel has no IPv6.
			continue
		}
		require.NoError(t, err)
		for line := range strings.Lines(string(content)) {
			const localAddress, inode = 1, 9
			if fields := strings.Fields(line); open["socket:["+fields[inode]+"]"] {
				addresses = append(addresses, parseAddress(t, fields[localAddress]))
			}
		}
	}
	return addresses
}

// parseAddress reads "0100007F:1F90", in which each 32 bits of the host are a number in the machine's byte order.
func parseAddress(t *testing.T, text string) netip.AddrPort {
	hexHost, hexPort, _ := strings.Cut(text, ":")
	var raw []byte
	for ; hexHost != ""; hexHost = hexHost[8:] {
		word, err := strconv.ParseUint(hexHost[:8], 16, 32)
		require.NoError(t, err)
		raw = binary.NativeEndian.AppendUint32(raw, uint32(word))
	}
	port, err := strconv.ParseUint(hexPort, 16, 16)
	require.NoError(t, err)
	host, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(host.Unmap(), uint16(port))
}
