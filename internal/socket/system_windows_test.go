package socket_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/klink/klink/internal/testkit/leaktest"
)

func inheritable(t *testing.T, fd int) bool {
	var flags uint32
	get := windows.NewLazySystemDLL("kernel32.dll").NewProc("GetHandleInformation")
	ok, _, err := get.Call(uintptr(fd), uintptr(unsafe.Pointer(&flags)))
	require.NotZero(t, ok, "%v", err)
	return flags&windows.HANDLE_FLAG_INHERIT != 0
}

func TestUrgentDataArrivesInTheStream(t *testing.T) {
	leaktest.Check(t)
	ln, addr := listen(t, "127.0.0.1:0")
	client, server := connect(t, ln, addr)
	var sent uint32
	urgent := windows.WSABuf{Len: 1, Buf: new(byte('u'))}
	require.NoError(t, windows.WSASend(windows.Handle(server.FD()), &urgent, 1, &sent, windows.MSG_OOB, nil, nil))
	require.NoError(t, server.CloseWrite())
	got, err := readByte(t, client)
	require.NoError(t, err)
	assert.EqualValues(t, 'u', got)
}
