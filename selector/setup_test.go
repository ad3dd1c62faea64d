//go:build unix

package selector_test

import (
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector"
)

func TestManyConnectsDialAFewInEachPollAndInOrder(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		const links, closedInLine, mostInAPoll = 200, 150, 2 * 16
		r := t.rig(selector.Options{})
		var dialled, want []int
		r.SetDial(func(addr netip.AddrPort, _ socket.Buffers) (socket.Conn, bool, error) {
			dialled = append(dialled, int(addr.Port()))
			return nil, false, syscall.ECONNREFUSED
		})
		for port := 1; port <= links; port++ {
			require.NoError(t, r.Connect(strconv.Itoa(port), "127.0.0.1:"+strconv.Itoa(port)))
			want = append(want, port)
		}
		r.poll(time.Minute)
		require.NoError(t, r.CloseLink(strconv.Itoa(closedInLine)))
		for before := 0; len(r.ended) < links-1; r.poll(time.Minute) {
			require.Greater(t, len(dialled), before, "a poll waited while links were in line")
			assert.LessOrEqual(t, len(dialled)-before, mostInAPoll)
			before = len(dialled)
		}
		assert.Equal(t, slices.Delete(want, closedInLine-1, closedInLine), dialled)
	})
}
