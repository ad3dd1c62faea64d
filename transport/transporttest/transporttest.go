// Package transporttest checks that a layer keeps the contract of [transport.Layer]. Call [TestLayer] from a
// test, with your layer and whatever answers it at the other end:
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
	// Client and Server are the layers of each end, bottom first, over a plaintext layer that is supplied.
	// Every one is checked, so list yours alone or among those that it will run with, such as ssl.Client.
	// Together they must carry Kafka's frames unchanged. Each wrapper is used for many links.
	Client, Server []transport.Wrapper
	// Addr is what the client's layers are told was dialled. The default is "localhost:9093".
	Addr string
	// Timeout is how long a call or a wait may last before it counts as a hang. The default is 10 s.
	Timeout time.Duration
}

// TestLayer drives links through the layers as a selector would, over connections that trickle, fill up, close
// and are reset. It returns nil, or an error that names the first rule that was broken and how to mend it.
//
// Later releases may check more of the contract. Calls may run in parallel.
func TestLayer(config Config) error {
	layers := slices.Concat(config.Client, config.Server)
	if len(layers) == 0 || slices.ContainsFunc(layers, func(w transport.Wrapper) bool { return w == nil }) {
		return errors.New("transporttest: Client or Server must list a layer, and none may be nil")
	}
	link := conform.Link{Client: config.Client, Server: config.Server, Addr: config.Addr, Blame: carriesFrames}
	err := conform.Suite{Timeout: config.Timeout, Blocked: conform.NeverBlocks}.Run(func(w *conform.Watch) {
		// What the first link starts may be meant for all of them, like a pool of workers.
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

// checks go from the plain to the awkward, so that a fault is blamed on the first thing that brings it out.
var checks = []func(*conform.Watch, conform.Link){
	checkCloseUnprepared,
	checkBorrowing(100),
	checkSmallReads,
	checkTrickle,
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
