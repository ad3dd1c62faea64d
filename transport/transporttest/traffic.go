package transporttest

import (
	"github.com/klink/klink/internal/testkit/conform"
)

const (
	// largeFrame is above Kafka's default limit for a batch, and is not a multiple of any buffer's size.
	largeFrame = 1<<20 + 13
	// maxBuffered is how much the two stacks together may buffer for an application that does not read.
	maxBuffered = 4 << 20
)

var (
	carriesFrames = conform.Rule{Name: "carries-frames",
		Advice: "deliver every byte once and in order, for frames of any size; " +
			"check that Client and Server are the two ends of one protocol"}
	shortIO = conform.Rule{Name: "short-io",
		Advice: "the layer below may move one byte or none in any call, and p may have one byte: " +
			"remember your position between calls"}
	statusOutput = conform.Rule{Name: "status-output",
		Advice: "set Status.Output exactly while the layer holds bytes that Write took, " +
			"add Write to want meanwhile, and flush them in Prepare"}
	backPressure = conform.Rule{Name: "back-pressure",
		Advice: "bound what the layer holds: return ErrWouldBlock from Write while earlier output waits, " +
			"and read from below only for the caller"}
	separateLinks = conform.Rule{Name: "separate-links",
		Advice: "make a link's state and buffers inside the Wrapper, which runs once for each link"}
)

// requestAndReply sends one request and its reply. That completes any set-up that a layer delays
// until the first frames.
func requestAndReply(p *conform.Pair) {
	p.Client.Send(40)
	p.Deliver()
	p.Server.Send(40)
	p.Deliver()
}

// exchange sends frames in both directions at once.
func exchange(p *conform.Pair, sizes ...int) {
	p.Client.Send(sizes...)
	p.Server.Send(sizes...)
	p.Deliver()
}

func exchangeSmall(p *conform.Pair) { exchange(p, 20, 0, 0, 1, 2, 7, 0) }

func checkFirstLink(w *conform.Watch, link conform.Link) {
	w.Scene("a link comes up and carries a request and its reply")
	link.Run(w, requestAndReply)
}

func checkSmallReads(w *conform.Watch, link conform.Link) {
	w.Scene("each layer is read one byte at a time")
	link.OneByteReads, link.Blame = true, shortIO
	link.Run(w, exchangeSmall)
}

func checkShortIO(w *conform.Watch, link conform.Link) {
	w.Scene("reads and writes move a few bytes, and every other one would block")
	link.ShortIO, link.Blame = true, shortIO
	link.Run(w, exchangeSmall)
}

func checkLargeFrames(w *conform.Watch, link conform.Link) {
	w.Scene("large, small and empty frames cross in both directions at once")
	link.Run(w, func(p *conform.Pair) { exchange(p, 0, largeFrame, 1, 0, 16<<10, 64<<10-4, 100, 0) })
}

// checkBorrowing returns a check that no layer keeps p after a call. Some layers keep p only when they cannot write. To
// catch those, size must be large enough to fill the socket.
func checkBorrowing(size int) func(*conform.Watch, conform.Link) {
	return func(w *conform.Watch, link conform.Link) {
		w.Scene("the buffer of each Read and Write is wiped as soon as the call returns")
		link.WipeBuffers, link.Blame = true, conform.BorrowsP
		link.Run(w, func(p *conform.Pair) { exchange(p, 20, size, 0, 20) })
	}
}

// inEachDirection runs check on two links that have each carried a request and its reply. from is the client on the
// first link, and the server on the second.
func inEachDirection(w *conform.Watch, link conform.Link, check func(p *conform.Pair, from *conform.End)) {
	for i := range 2 {
		w.Scene("one more link comes up")
		link.Run(w, func(p *conform.Pair) {
			requestAndReply(p)
			check(p, p.Ends()[i])
		})
	}
}

// checkOutput stops visiting a sender once its Status reports no Output. A real caller might close the link at that
// point, so all the bytes must already have been written.
func checkOutput(w *conform.Watch, link conform.Link) {
	inEachDirection(w, link, func(p *conform.Pair, from *conform.End) {
		w.Scene("the %s writes to a full socket, and is left alone once its Status has no Output", from.Name)
		p.Blame, from.IdleOnceFlushed = statusOutput, true
		for _, size := range []int{10, 60_000} {
			from.Send(size)
			p.Until("Write to take a frame and Output to clear", from.Flushed)
			p.Until("bytes that Write took and Output does not report", from.Delivered)
		}
	})
}

func checkBackPressure(w *conform.Watch, link conform.Link) {
	inEachDirection(w, link, func(p *conform.Pair, from *conform.End) {
		w.Scene("the %s writes and the %s does not read", from.Name, from.Other.Name)
		from.Other.Muted = true
		for from.Unwritten() == 0 {
			if from.InFlight() > maxBuffered {
				w.Failf(backPressure, "Write has taken %d MiB that nobody reads, and takes more", maxBuffered>>20)
			}
			from.Send(max(64<<10, from.InFlight()))
			p.Until("the link to fill up", func() bool { return true })
		}
		w.Scene("the %s reads again after a pause", from.Other.Name)
		from.Other.Muted = false
		p.Deliver()
	})
}

// checkSeparateLinks leaves bytes buffered in each layer of one link, while a second link carries frames.
func checkSeparateLinks(w *conform.Watch, link conform.Link) {
	w.Scene("two links from the same wrappers are used alternately")
	link.Blame = separateLinks
	link.Run(w, func(first *conform.Pair) {
		requestAndReply(first)
		for _, e := range first.Ends() {
			e.Muted = true
			e.Send(50_000)
		}
		first.Until("the link to fill up", func() bool { return true })
		link.Seed++
		link.Run(w, func(second *conform.Pair) { exchange(second, 30_000) })
		first.Client.Muted, first.Server.Muted = false, false
		first.Deliver()
	})
}
