package transporttest

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/klink/klink/internal/testkit/conform"
)

// maxCutWrites bounds the writes at which a connection is cut. TLS and a login together make about ten.
const maxCutWrites = 64

var (
	reportsEOF = conform.Rule{Name: "eof",
		Advice: "when the peer closes, let Read return all the bytes that came before, " +
			"and then io.EOF or an error that wraps it"}
	endsInError = conform.Rule{Name: "ends-in-error",
		Advice: "return every error of the layer below but ErrWouldBlock, " +
			"also in the set-up and in the middle of a message"}
	noGoroutineLeft = conform.Rule{Name: "no-goroutine-left",
		Advice: "have Close end the layer's goroutines, as by cancelling their context"}
)

func checkCloseUnprepared(w *conform.Watch, link conform.Link) {
	w.Scene("a link is closed before its first visit")
	link.Run(w, func(*conform.Pair) {})
}

func checkEOF(w *conform.Watch, link conform.Link) {
	inEachDirection(w, link, func(p *conform.Pair, from *conform.End) {
		w.Scene("the %s sends its last frames and closes", from.Name)
		to := from.Other
		p.Blame, to.Muted, to.MayFail = reportsEOF, true, true
		from.Send(100, 0, 100)
		p.Until("the frames to be sent", from.Flushed)
		from.Close()
		to.Muted, p.OneByteReads = false, true
		p.Until("the "+to.Name+" to notice", func() bool { return to.Err != nil })
		switch {
		case !from.Delivered():
			w.Failf(reportsEOF, "the %s lost the last %d bytes, and got: %v", to.Name, from.InFlight(), to.Err)
		case !errors.Is(to.Err, io.EOF):
			w.Failf(reportsEOF, "the %s got %q in place of io.EOF", to.Name, to.Err)
		}
	})
}

// checkCuts ends the connection at each write of each end, from the first write of the set-up to the first frame. The
// end that was cut is then closed in whatever state it has reached, so this also tests Close at each step.
func checkCuts(w *conform.Watch, link conform.Link) {
	link.Blame = endsInError
	for side, name := range []string{"client", "server"} {
		w.Scene("the %s resets the connection at once", name)
		link.Run(w, func(p *conform.Pair) {
			p.Ends()[side].Reset()
			awaitFailure(p, p.Ends()[side])
		})
		for _, way := range []struct {
			words string
			cut   conform.Cut
		}{
			{"closed just before", conform.Cut{}},
			{"closed in the middle of", conform.Cut{Share: 0.5}},
			{"reset just after", conform.Cut{Share: 1, Reset: true}},
		} {
			for reached := true; reached && way.cut.After < maxCutWrites; way.cut.After++ {
				w.Scene("the connection is %s the %s's write number %d", way.words, name, way.cut.After+1)
				link.Run(w, func(p *conform.Pair) {
					p.Ends()[side].CutAt(way.cut)
					reached = awaitFailure(p, p.Ends()[side])
				})
			}
		}
	}
}

// awaitFailure sends a frame in each direction. It reports whether from was cut off before both frames arrived.
func awaitFailure(p *conform.Pair, from *conform.End) (cutOff bool) {
	to := from.Other
	to.MayFail = true
	from.Send(40)
	to.Send(40)
	p.Until("the "+to.Name+" to fail", func() bool {
		return to.Err != nil || !from.Gone() && from.Delivered() && to.Delivered()
	})
	return to.Err != nil
}

// checkGoroutinesEnd checks that the goroutines which run starts also end. It finds them by a profiler
// label, which they inherit.
func checkGoroutinesEnd(w *conform.Watch, run func()) {
	label := rand.Text()
	pprof.Do(context.Background(), pprof.Labels("transporttest", label), func(context.Context) { run() })
	w.Scene("all links have been closed")
	deadline := time.Now().Add(w.Timeout)
	for pause := time.Millisecond; ; pause *= 2 {
		left := goroutinesWith(label)
		if left == "" {
			return
		}
		if !time.Now().Before(deadline) {
			w.Failf(noGoroutineLeft, "goroutines still run after %v:\n%s", w.Timeout, left)
		}
		time.Sleep(min(pause, time.Until(deadline)))
	}
}

func goroutinesWith(label string) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // It writes to memory.
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, label) {
			return stack
		}
	}
	return ""
}
