package selector_test

import (
	"context"
	"errors"
	"net/netip"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/poller"
	"github.com/klink/klink/transport"
)

func TestARefusedConnectIsADisconnectThatFreesTheID(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, addr := t.rig(selector.Options{}), refusingAddr(t.T)
		require.NoError(t, r.Connect("a", addr))
		r.send("a", "unsent")

		end := r.requireFailure("a", linkerr.StageTCP, linkerr.Refused)
		assert.Equal(t, addr, end.Err.Addr)
		assert.False(t, r.history("a").connected)
		assert.Equal(t, []string{"unsent"}, r.history("a").failed)
		assert.NoError(t, r.Connect("a", addr))
	})
}

func TestALinkThatFailsWhileResolvingEndsAtTheDNSStage(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for name, c := range map[string]struct {
			resolve func(context.Context, string) ([]netip.AddrPort, error)
			timeout time.Duration
			want    linkerr.Cause
		}{
			"error": {func(context.Context, string) ([]netip.AddrPort, error) {
				return nil, errors.New("no such host")
			}, 0, linkerr.DNS},
			"panic":      {func(context.Context, string) ([]netip.AddrPort, error) { panic("oops") }, 0, linkerr.DNS},
			"no address": {resolveTo(), 0, linkerr.DNS},
			"no answer":  {resolveNever, brief, linkerr.Timeout},
		} {
			t.run(name, func(t env) {
				r := t.rig(selector.Options{Resolve: c.resolve, SetupTimeout: c.timeout})
				require.NoError(t, r.Connect("a", "broker.test:9092"))
				r.send("a", "unsent")

				end := r.requireFailure("a", linkerr.StageDNS, c.want)
				assert.Equal(t, "broker.test:9092", end.Info.Peer.Addr)
				require.Equal(t, []linkerr.Stage{linkerr.StageDNS}, stagesOf(end.Info))
				assert.GreaterOrEqual(t, end.Info.Timings[0].Duration, c.timeout)
				assert.Equal(t, []string{"unsent"}, r.history("a").failed)
			})
		}
	})
}

func TestEveryAddressIsTriedWithinTheDeadline(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		// The silent address gets one share of the time, and a long list keeps that short.
		addrs := slices.Repeat([]string{refusingAddr(t.T)}, 200)
		r := t.rig(selector.Options{Resolve: func(ctx context.Context, addr string) ([]netip.AddrPort, error) {
			return resolveTo(addrs...)(ctx, addr)
		}})
		addrs[0], addrs[len(addrs)-1] = r.blackHole(), listenLoopback(t.T).Addr().String()
		require.NoError(t, r.Connect("a", "broker.test:9092"))

		r.awaitReady("a")
		assert.Equal(t, addrs[len(addrs)-1], r.info("a").Peer.Remote.String())
	})
}

func TestARefusalIsReportedOverAnUnreachableAddress(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		refusing := netip.MustParseAddrPort(refusingAddr(t.T))
		r := t.rig(selector.Options{Resolve: func(context.Context, string) ([]netip.AddrPort, error) {
			return []netip.AddrPort{{}, refusing, {}}, nil
		}})
		require.NoError(t, r.Connect("a", "broker.test:9092"))
		r.requireFailure("a", linkerr.StageTCP, linkerr.Refused)
	})
}

func TestEachConnectResolvesAgainAndTLSChecksTheNameAsDialled(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		var current string
		r := t.rig(selector.Options{Resolve: func(ctx context.Context, addr string) ([]netip.AddrPort, error) {
			return resolveTo(current)(ctx, addr)
		}})
		e := tlsOnly.ends(t)
		builder := selector.WithBuilder(e.clientBuilder())
		for _, id := range []string{"before the move", "after it"} {
			_, current = r.listen(e.serverBuilder())
			require.NoError(t, r.Connect(id, "broker.test:9093", builder))
			r.awaitReady(id)
			assert.Equal(t, current, r.info(id).Peer.Remote.String())
		}
		require.NoError(t, r.Connect("other", "other.test:9093", builder))
		r.requireFailure("other", linkerr.StageTLS, linkerr.NameMismatch)
	})
}

func TestSystemResolveGivesEachAddressThePort(t *testing.T) {
	leaktest.Check(t)
	addrs, err := selector.SystemResolve(t.Context(), "localhost:9092")
	require.NoError(t, err)
	assert.Contains(t, addrs, netip.MustParseAddrPort("127.0.0.1:9092"))

	_, err = selector.SystemResolve(t.Context(), "localhost")
	assert.ErrorIs(t, err, linkerr.Config)
}

func TestAConnectThatFinishesAtOnceNeedsNoEvent(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		r.connectAtOnce()
		require.NoError(t, r.Connect("a", listenLoopback(t.T).Addr().String()))

		got := r.poll(testTimeout)
		assert.Equal(t, []selector.Event{{ID: "a"}}, got.Connected)
		assert.Equal(t, got.Connected, got.Ready)
		assert.Zero(t, r.spy.waits)
	})
}

func TestAConnectAndAFailureInOnePoll(t *testing.T) {
	leaktest.Check(t)
	broken := errors.New("broken")
	unprepared := hooked(func(h *hooks) { h.prepare = func(time.Time) (bool, error) { return false, broken } })
	unwritable := hooked(func(h *hooks) { h.write = func([]byte) (int, error) { return 0, broken } })
	onPollers(t, func(t env) {
		r, addr := t.rig(selector.Options{}), listenLoopback(t.T).Addr().String()
		r.connectAtOnce()
		require.NoError(t, r.Connect("before ready", addr, over(unprepared)))
		require.NoError(t, r.Connect("after ready", addr, over(unwritable)))
		require.NoError(t, r.Connect("healthy", addr))
		r.send("after ready", "x")

		got := r.poll(testTimeout)
		assert.Equal(t, []selector.Event{{ID: "after ready"}, {ID: "healthy"}}, got.Connected,
			"Ready needs its Connected")
		assert.Equal(t, got.Connected, got.Ready)
		assert.Equal(t, []string{"before ready", "after ready"}, r.ended)
		assert.ErrorIs(t, r.awaitEnd("before ready").Err, broken)
	})
}

func TestOneDeadlineCoversTheSetUpAndNamesItsStage(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, silent := t.rig(selector.Options{SetupTimeout: 10 * brief}), listenLoopback(t.T).Addr().String()
		handshaking, loggingIn := tlsOnly.ends(t).clientBuilder(), saslOnly.ends(t).clientBuilder()
		require.NoError(t, r.Connect("tcp", r.blackHole()))
		require.NoError(t, r.Connect("tls", silent, selector.WithBuilder(handshaking)))
		require.NoError(t, r.Connect("sasl", silent, selector.WithBuilder(loggingIn)))
		listener, addr := r.listen(tlsOnly.ends(t).serverBuilder())
		dial(t.T, addr)
		established, _ := r.pair(t.stack.ends(t))

		for _, stage := range []linkerr.Stage{linkerr.StageTCP, linkerr.StageTLS, linkerr.StageSASL} {
			passed := stagesOf(r.requireFailure(string(stage), stage, linkerr.Timeout).Info)
			assert.Equal(t, stage, passed[len(passed)-1])
		}
		r.requireFailure(listener+"/1", linkerr.StageTLS, linkerr.Timeout)
		r.pollFor(brief)
		assert.Nil(t, r.history(established).end)
	})
}

func TestSilenceAtAnyStepOfTheLoginIsATimeout(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{SetupTimeout: 10 * brief})
		var clients []string
		// The server answers ApiVersions, SaslHandshake and SaslAuthenticate, each in two writes.
		for step := range 6 {
			e := saslOnly.ends(t)
			e.belowServer = []transport.Wrapper{(&valve{rig: r, left: step}).layer()}
			client, _ := r.open(e)
			clients = append(clients, client)
		}
		for _, client := range clients {
			r.requireFailure(client, linkerr.StageSASL, linkerr.Timeout)
		}
	})
}

func TestOccasionalBytesDoNotExtendTheSetUp(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{SetupTimeout: 10 * brief})
		peer := r.rawPeer("a", selector.WithBuilder(saslOnly.ends(t).clientBuilder()))
		const claimed = 5000
		write(t, peer, header(claimed))
		for sent := 0; r.history("a").end == nil; sent++ {
			require.Less(t, sent, claimed-1, "the set-up outlived its deadline")
			write(t, peer, "x")
			r.poll(time.Millisecond)
		}
		r.requireFailure("a", linkerr.StageSASL, linkerr.Timeout)
	})
}

func TestAThousandFailuresAtEachStageLeakNothing(t *testing.T) {
	leaktest.Check(t)
	const failures, batch = 1000, 50
	for _, stage := range saslOnTLS.stages() {
		t.Run(string(stage), func(st *testing.T) {
			runtime.GC()
			defer debug.SetGCPercent(debug.SetGCPercent(-1))
			t := env{T: st, newPoller: poller.New}
			var options selector.Options
			var e ends
			switch stage {
			case linkerr.StageDNS:
				options.Resolve = resolveTo()
			case linkerr.StageTLS:
				e.clientTLS = tlsOnly.ends(t).clientTLS
			case linkerr.StageSASL:
				e = saslOnly.ends(t)
				e.clientSASL = plain.New("alice", "wrong")
			}
			r, builder := t.rig(options), selector.WithBuilder(e.clientBuilder())
			_, addr := r.listen(e.serverBuilder())
			perFailure := 2
			if stage == linkerr.StageDNS || stage == linkerr.StageTCP {
				addr, perFailure = refusingAddr(st), 1
			}
			running, descriptors := goleak.IgnoreCurrent(), leaktest.Descriptors()

			for i, id := range numbered(failures) {
				require.NoError(t, r.Connect(id, addr, builder))
				if (i+1)%batch == 0 {
					r.until(func() bool { return len(r.ended) == (i+1)*perFailure })
					require.Equal(t, stage, r.awaitEnd(id).Err.Stage)
				}
			}
			assert.NoError(t, goleak.Find(running))
			assert.Equal(t, descriptors, leaktest.Descriptors())
		})
	}
}
