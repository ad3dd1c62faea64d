// Package sim runs a client's selector against a server's group of selectors, and checks every result against the
// selector's contracts. It uses all four stacks, an in-memory network and a virtual clock. A seed determines
// everything that happens.
package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/setups"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/poller"
	"github.com/klink/klink/selector/internal/sim/simnet"
	"github.com/klink/klink/transport/plaintext"
)

// These are the times of a run. Every injected delay is over well before settledAt. longTimeout is later than
// settledAt, so a timeout cannot hide a link that hangs.
const (
	longestStorm = 4 * time.Second
	longestDelay = 2 * time.Second
	settledAt    = 18 * time.Second
	longTimeout  = time.Minute
	allExpired   = 5 * longTimeout
)

// Seam holds the selector's unexported functions that the simulation needs. The selector's own tests fill it in.
type Seam struct {
	New      func(channel.Builder, selector.Options, func() (poller.Poller, error)) (*selector.Selector, error)
	NewGroup func(channel.Builder, selector.Options, int, func() (poller.Poller, error)) (*selector.Group, error)
	SetDial  func(*selector.Selector, func(netip.AddrPort, socket.Buffers) (socket.Conn, bool, error))
	Listen   func(*selector.Group, string, socket.Listener, ...selector.LinkOption) error

	SetSetupLimits  func(*selector.Selector, setups.Limits)
	SetSmallStepsAt func(*selector.Selector, int)
	SetCloseWait    func(*selector.Selector, time.Duration)
	HeldByLayers    func(*selector.Selector) int
}

// Simulator makes runs, one at a time.
type Simulator struct {
	t       *testing.T
	seam    Seam
	secrets secrets
	trace   []simnet.Entry // reused between runs, because growing it is a large part of a run's cost
	// Seen counts the events of all runs by name, such as "renewals". A disconnect is counted under its cause.
	Seen map[string]int
}

// New makes the keys that all runs share.
func New(t *testing.T, seam Seam) *Simulator {
	return &Simulator{t: t, seam: seam, secrets: newSecrets(t), Seen: map[string]int{}}
}

// Outcome is how a run went.
type Outcome struct {
	// Setting describes the network and the selectors.
	Setting string
	// Trace is valid until the next run.
	Trace []simnet.Entry
	// Err is the first contract that was broken.
	Err error
}

// run is one simulation. A check that finds a broken contract panics, and simulate recovers the panic.
type run struct {
	*Simulator
	scenario
	rand       *rand.Rand
	net        *simnet.Network
	client     *app
	group      *selector.Group
	servers    []*app // one for each selector of the group
	listeners  int
	links      []*link
	connecting *link // the link that the Resolve hook is asked about
}

func (s *Simulator) simulate(seed uint64, choose func(*rand.Rand) scenario, script func(*run)) (outcome Outcome) {
	r := &run{Simulator: s, rand: rand.New(rand.NewPCG(seed, 0))}
	r.scenario = choose(r.rand)
	fail := func() {
		if value := recover(); value != nil && outcome.Err == nil {
			outcome.Err = errors.New(fmt.Sprint(value))
		}
	}
	defer fail() // synctest.Test panics if a goroutine is left at its end.
	buffers := leaktest.Buffers()
	synctest.Test(s.t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed)
		r.net = simnet.New(r.rand, r.conditions)
		r.net.Trace = s.trace[:0]
		defer func() {
			if s.trace = r.net.Trace; outcome.Trace == nil {
				outcome.Trace = r.net.Trace
			}
			if outcome.Err != nil {
				outcome.Setting = fmt.Sprintf("%+v", r.scenario)
			}
		}()
		defer fail()
		r.start()
		script(r)
		outcome.Trace = r.net.Trace // The trace stops here, because Selector.Close closes links in no fixed order.
		r.stop()
		left := leaktest.Buffers() - buffers
		must(left == 0, "%d pooled buffers were not released", left)
	})
	return outcome
}

func (r *run) start() {
	r.clientOptions.Resolve = r.resolve
	r.startClient()
	r.startServers()
	r.seam.SetDial(r.client.selector, r.dial)
	if r.oneSetUp {
		r.seam.SetSetupLimits(r.client.selector, setups.Limits{PerAddress: 1, Overall: 1})
	}
	if r.smallSteps {
		for _, a := range r.apps() {
			r.seam.SetSmallStepsAt(a.selector, -1)
		}
	}
}

func (r *run) startClient() {
	host := r.net.NewHost("client")
	s, err := r.seam.New(channel.Stack(plaintext.New), r.clientOptions,
		func() (poller.Poller, error) { return host, nil })
	succeed(err)
	r.client = r.startApp(host, s, r.clientOptions)
}

func (r *run) startServers() {
	hosts := []*simnet.Host{r.net.NewHost("server")}
	for range r.moreServers {
		hosts = append(hosts, hosts[0].NewThread(fmt.Sprint("server", len(hosts))))
	}
	made := 0
	newPoller := func() (poller.Poller, error) {
		made++
		return hosts[made-1], nil
	}
	var err error
	r.group, err = r.seam.NewGroup(channel.Stack(plaintext.New), r.serverOptions, len(hosts), newPoller)
	succeed(err)
	for i, s := range r.group.Selectors() {
		r.servers = append(r.servers, r.startApp(hosts[i], s, r.serverOptions))
	}
}

func (r *run) apps() []*app { return append([]*app{r.client}, r.servers...) }

// stop closes every selector, whatever their links are doing.
func (r *run) stop() {
	for _, a := range r.apps() {
		a.schedule(func() { a.stopping = true })
	}
	r.net.RunUntil(r.net.Now() + settledAt)
	for _, a := range r.apps() {
		must(!a.host.Running(), "the %s's Poll hangs", a.name)
		must(a.host.Open() == 0, "the %s has left %d sockets open", a.name, a.host.Open())
		must(r.seam.HeldByLayers(a.selector) == 0, "the %s counts memory of layers that are closed", a.name)
	}
}

func must(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}
