package selector_test

import (
	"context"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// dialFromElsewhere dials from a second loopback address.
func dialFromElsewhere(t env, addr string) net.Conn {
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).Dial("tcp", addr)
	if err != nil {
		t.Skipf("this system has one loopback address: %v", err)
	}
	return own(t.T, conn)
}

func TestAFreeSlotGoesToTheAddressThatHasFewest(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(selector.Options{MaxPendingLinks: 2, SetupTimeout: time.Hour})
	listener, addr := r.listen(saslOnly.ends(t).serverBuilder())
	for range 20 {
		dial(test, addr)
	}
	other := dialFromElsewhere(t, addr)
	r.awaitConnected(listener + "/2")
	r.untilAsleep()
	_ = r.CloseLink(listener + "/1") // On a slow machine it has been evicted, to the same effect.

	r.awaitConnected(listener + "/3")
	assert.Equal(t, other.LocalAddr().String(), r.info(listener+"/3").Peer.Addr)
}

func TestOneAddressCannotKeepEverySlotWithLoginsThatWaitForUs(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r, e := t.rig(selector.Options{MaxPendingLinks: 2, SetupTimeout: time.Hour}), saslOnly.ends(t)
	checking := make(chan struct{}, 2)
	e.serverSASL = plain.Server(func(ctx context.Context, _, _ string) (bool, error) {
		checking <- struct{}{}
		r.Wakeup()
		<-ctx.Done()
		return false, nil
	})
	listener, addr := r.listen(e.serverBuilder())
	for _, id := range numbered(2) {
		require.NoError(t, r.Connect(id, addr, selector.WithBuilder(e.clientBuilder())))
	}
	r.until(func() bool { return len(checking) == 2 })
	dialFromElsewhere(t, addr)

	r.awaitConnected(listener + "/3")
	r.requireFailure(listener+"/1", linkerr.StageSASL, linkerr.Timeout)
}

func TestAFullSelectorRefusesTheAddressThatHasMostWaiting(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(selector.Options{MaxPendingLinks: 2, MaxAcceptedLinks: 5, SetupTimeout: time.Hour})
	listener, addr := r.listen(saslOnly.ends(t).serverBuilder())
	for range 10 {
		dial(test, addr)
	}
	other := dialFromElsewhere(t, addr)
	r.awaitConnected(listener + "/3")

	assert.Equal(t, other.LocalAddr().String(), r.info(listener+"/3").Peer.Addr)
	assert.EqualValues(t, 6, r.Stats().Failures[linkerr.Refused])
}

func TestClosingAListenerClosesTheConnectionsThatWaitForASlot(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r := t.rig(selector.Options{MaxPendingLinks: 1})
	listener, addr := r.listen(saslOnly.ends(t).serverBuilder())
	dial(test, addr)
	waiting := dial(test, addr)
	r.awaitConnected(listener + "/1")
	require.NoError(t, r.CloseLink(listener))

	_, err := waiting.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

func TestASlowPeerIsNotEvictedWhileLinksFromItsAddressBecomeReady(test *testing.T) {
	leaktest.Check(test)
	t := onOnePoller(test)
	r, e := t.rig(selector.Options{MaxPendingLinks: 2, SetupTimeout: time.Hour}), saslOnly.ends(t)
	listener, addr := r.listen(e.serverBuilder())
	dial(test, addr)
	r.awaitConnected(listener + "/1")
	for i, began := 0, time.Now(); time.Since(began) < time.Second+10*brief; i++ {
		pair := []string{"a" + strconv.Itoa(i), "b" + strconv.Itoa(i)} // The second must wait for a slot.
		for _, id := range pair {
			require.NoError(t, r.Connect(id, addr, selector.WithBuilder(e.clientBuilder())))
		}
		for _, id := range pair {
			r.awaitReady(id)
			require.NoError(t, r.CloseLink(id))
		}
		r.pollFor(brief)
	}
	assert.Nil(t, r.history(listener+"/1").end)
}
