package selector

import (
	"math"
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	// minLayerMemory keeps a small MemoryBudget from slowing down a few hundred busy links.
	minLayerMemory = 64 << 20
	// layerMemoryFactor times the budget is the limit on what layers hold. With the default options that is 64 KiB for
	// each of MaxAcceptedLinks. A link that reads and writes in small steps holds about half of that.
	layerMemoryFactor = 4
)

// layerMemory adds up what the layers of ready links hold between visits, such as TLS records that wait for the
// socket, or input that was read ahead before a pause.
type layerMemory struct {
	held int
	// Above smallStepsAt, links read and write in small steps, so that each holds little.
	// Above evictAt, the links that hold most are evicted.
	smallStepsAt, evictAt int
}

func newLayerMemory(budget int, share share) layerMemory {
	allowed := share.of(min(max(budget, minLayerMemory), math.MaxInt/layerMemoryFactor))
	return layerMemory{smallStepsAt: allowed, evictAt: layerMemoryFactor * allowed}
}

// setStepSize is called before a ready link reads and writes.
func (m *layerMemory) setStepSize(l *link) {
	small := l.buffersInLayers && m.held > m.smallStepsAt
	l.meter.SmallReads, l.frames.SmallWrites = small, small
}

func (m *layerMemory) note(l *link, held int) {
	m.held += held - l.heldByLayers
	l.heldByLayers = held
}

// evictLargestHolders evicts the links whose layers hold most, until the sum is within its limit.
func (s *Selector) evictLargestHolders(now time.Time) {
	for s.layerMemory.held > s.layerMemory.evictAt {
		var largest *link
		consider := func(l *link) {
			if largest == nil || l.heldByLayers > largest.heldByLayers {
				largest = l
			}
		}
		for _, l := range s.links {
			consider(l)
		}
		for l := range s.closing {
			consider(l)
		}
		failure := linkerr.Errorf(linkerr.Closed,
			"the link held %d bytes outside its frames, while memory for that was short", largest.heldByLayers)
		failure.Hint = "connect again; if it keeps happening, raise MemoryBudget"
		largest.channel.Fail(failure, now)
		s.layerMemory.note(largest, 0)
		s.schedule(&largest.task)
	}
}
