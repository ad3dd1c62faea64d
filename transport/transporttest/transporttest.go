// Package transporttest checks that a layer obeys the contract of [transport.Layer]. Call [TestLayer] from a test, with
// your layer and its counterpart at the other end:
//
//	err := transporttest.TestLayer(transporttest.Config{
//		Client: []transport.Wrapper{mylayer.Client()},
//		Server: []transport.Wrapper{mylayer.Server()},
//	})
//	if err != nil {
//		t.Fatal(err)
//	}
//
// Both ends run in memory, on any system. Run the test with -race.
package transporttest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klink/klink/internal/testkit/conform"
	"github.com/klink/klink/transport"
)

// Config is what [TestLayer] checks.
type Config struct {
	// Client and Server are the layers of each end, bottom first. TestLayer puts a plaintext layer below them. Every
	// layer is checked. You can list yours alone, or with the layers that it will run with, such as ssl.Client.
	// Together the layers must carry Kafka's frames unchanged. Each wrapper is used for many links.
	Client, Server []transport.Wrapper
	// Addr is the address that the client's layers are told was dialled. The default is "localhost:9093".
	Addr string
	// Timeout is how long a call or a wait may last before it counts as a hang. The default is 10 s.
	Timeout time.Duration
}

// TestLayer drives links through the layers as a selector would. The connections move a few bytes at a time, fill up,
// close and are reset. It returns nil, or an error that names the first broken rule and says how to fix it.
//
// Later releases may check more of the contract. Calls may run in parallel.
func TestLayer(config Config) error {
	layers := slices.Concat(config.Client, config.Server)
	if len(layers) == 0 || slices.ContainsFunc(layers, func(w transport.Wrapper) bool { return w == nil }) {
		return errors.New("transporttest: Client or Server must list a layer, and none may be nil")
	}
	link := conform.Link{Client: config.Client, Server: config.Server, Addr: config.Addr, Blame: carriesFrames}
	err := conform.Suite{Timeout: config.Timeout, Blocked: conform.NeverBlocks}.Run(func(w *conform.Watch) {
		// The first link is not checked for leaked goroutines. It may start goroutines that all links share, such
		// as a pool of workers.
		checkFirstLink(w, link)
		checkGoroutinesEnd(w, func() {
			for _, check := range checks {
				check(w, link)
			}
		})
	})
	if err != nil {
		return fmt.Errorf("transporttest: %w", err)
	}
	return nil
}

// checks are ordered from simple to demanding, so that a fault is reported by the simplest check that exposes it.
var checks = []func(*conform.Watch, conform.Link){
	checkCloseUnprepared,
	checkBorrowing(100),
	checkSmallReads,
	checkShortIO,
	checkBorrowing(40_000),
	checkOutput,
	checkStatusPassesOn,
	checkPeerPassesOn,
	checkEOF,
	checkCuts,
	checkLargeFrames,
	checkBackPressure,
	checkSeparateLinks,
}
