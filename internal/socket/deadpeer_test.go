package socket

import (
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/linkerr"
)

func TestEachWayToReportADeadPeerMatchesETIMEDOUT(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.ETIMEDOUT, syscall.EHOSTUNREACH, wsaETIMEDOUT} {
		err := os.NewSyscallError("read", errno)
		assert.True(t, gaveUp(err), err)
		const noSocket = ^uintptr(0)
		failure := explainDeadPeer(noSocket, err)
		assert.ErrorIs(t, failure, linkerr.Timeout)
		assert.ErrorIs(t, failure, syscall.ETIMEDOUT)
		assert.ErrorIs(t, failure, errno)
	}
	for _, err := range []error{io.EOF, syscall.ECONNRESET, syscall.EPIPE, os.ErrDeadlineExceeded} {
		assert.False(t, gaveUp(err), err)
	}
}
