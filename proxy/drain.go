package proxy

import (
	"context"
	"time"
)

const (
	// quietTime is how long the proxy must have had no client before a drain ends early. A client that is flushing may
	// close one link and then open another.
	quietTime = time.Second
	// finishTimeout is Kafka's request.timeout.ms, after which a client has given up on its reply.
	finishTimeout = 30 * time.Second
	drainTick     = 50 * time.Millisecond
)

// drain takes the steps that [Proxy.Serve] lists. ctx ends when every relay has returned.
func (p *Proxy) drain(ctx context.Context) {
	p.draining.Store(true)
	p.log.Info("draining", "for", max(p.drainTime, 0).String())
	start := time.Now()
	for busyAt := start; ctx.Err() == nil && time.Since(start) < p.drainTime && time.Since(busyAt) < quietTime; {
		wait(ctx, drainTick, nil)
		for _, r := range p.relays {
			if r.relayed.Swap(false) || r.busy.Load() {
				busyAt = time.Now()
			}
		}
	}

	for sel, r := range p.relays {
		_ = sel.Post(r.finish) // It fails only after Close.
	}
	if wait(ctx, finishTimeout, nil); ctx.Err() == nil {
		p.log.Warn("closing with requests in flight", "waited", finishTimeout.String())
		_ = p.group.Close() // Serve reports the result of its own Close.
	}
}
