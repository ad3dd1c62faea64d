package frames_test

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector/internal/frames"
	"github.com/klink/klink/transport"
)

const smallFrame = 64 << 10

func budgeted(budget *frames.Budget, layer *script, sizes ...int) *link {
	for _, size := range sizes {
		layer.input = append(binary.BigEndian.AppendUint32(layer.input, uint32(size)), make([]byte, size)...)
	}
	limits := limits
	limits.Budget, limits.FrameSize = budget, 4<<20
	return attachedWith(layer, limits)
}

func TestEveryFrameArrivesWithinAnyBudget(t *testing.T) {
	leaktest.Check(t)
	const links, framesEach, largest = 6, 2, 150_000
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := []int{1, 40_000, 200_000, 1 << 20}[seed%4]
		budget := frames.NewBudget(limit, nil)
		sizes := [][]int{{60_000}, {largest}, {0, 100, smallFrame, smallFrame + 1, largest}}[seed%3]
		var channels []*link
		for range links {
			own := make([]int, framesEach)
			for i := range own {
				own[i] = sizes[random.IntN(len(sizes))]
			}
			piece := func() int { return random.IntN(3) * random.IntN(16_000) }
			channels = append(channels, budgeted(budget, &script{piece: piece}, own...))
		}
		var held []*buffer.Buffer
		for received, steps := 0, 0; received < links*framesEach || len(held) > 0; steps++ {
			c := channels[random.IntN(links)]
			if c.Need() == frames.NeedsRoom {
				c.Overdraw()
			}
			c.Read(2, start)
			if used := budget.Used(); steps > 50_000 || used > limit+buffer.Cost(largest)+buffer.Cost(smallFrame) {
				require.Failf(t, "deadlocked, or over the limit",
					"seed %d: %d bytes of %d after %d steps", seed, used, limit, steps)
			}
			for frame := range c.Receive(1, start) {
				held, received = append(held, frame.Buffer), received+1
			}
			if len(held) > 0 && random.IntN(40) == 0 {
				held[0].Release()
				held = held[1:]
			}
		}
		require.Zero(t, budget.Used(), "seed %d", seed)
	}
}

func TestEmptyFramesCannotOutweighTheBudget(t *testing.T) {
	leaktest.Check(t)
	const limit = 1 << 20
	budget := frames.NewBudget(limit, nil)
	c := budgeted(budget, &script{}, make([]int, 20_000)...)
	c.Read(20_000, start)
	defer c.DropStaged()

	assert.Equal(t, frames.NeedsMemory, c.Need())
	assert.Equal(t, limit/128, c.Staged())
}

func TestAFailedLinkDeliversItsFramesAsTheBudgetAllows(t *testing.T) {
	leaktest.Check(t)
	for name, c := range map[string]struct{ size, kept int }{"small": {1000, 92}, "large": {300_000, 1}} {
		layer, count := &script{writeErr: io.ErrClosedPipe}, 1_000_000/c.size
		link := budgeted(frames.NewBudget(100_000, nil), layer, slices.Repeat([]int{c.size}, count)...)
		require.NoError(t, link.Send(frames.Send{}))
		link.Write(start)
		link.ReadRest(start)

		assert.Equal(t, c.kept, link.Staged(), name)
		_, failed := link.Finished()
		assert.Len(t, failed, 1, "a forwarded frame may hold the memory that the link waits for")
		assert.Equal(t, transport.Status{Input: true}, link.Status(true), name)
		assert.Zero(t, link.Status(false), "a broken socket is always ready")

		taken := 0
		for ; link.Staged() > 0; link.ReadRest(start) {
			assert.LessOrEqual(t, link.Staged(), c.kept, name)
			taken += link.Staged()
			link.DropStaged()
		}
		assert.Equal(t, count, taken, name)
		assert.ErrorIs(t, link.channel.Err(), io.ErrClosedPipe, name)
	}
}

func TestAnOverdraftPassesOnUnlessItIsInUse(t *testing.T) {
	leaktest.Check(t)
	budget := frames.NewBudget(smallFrame*4, nil)
	stalled := func(sent int) *link {
		layer := &script{}
		c := budgeted(budget, layer, 1<<20)
		layer.input = layer.input[:4+sent]
		c.Read(1, start)
		t.Cleanup(c.DropUnfinished)
		return c
	}
	idle, greedy := stalled(1), stalled(200_000)
	require.True(t, idle.Overdraw())
	require.True(t, greedy.Overdraw())
	assert.False(t, idle.Overdrawn())

	greedy.Read(1, start)
	assert.False(t, idle.Overdraw())
	greedy.Discard()
	assert.True(t, idle.Overdraw())
}

func TestFramesOfEveryKindArriveWithinTheBudgetAndOneFrameOfEach(t *testing.T) {
	leaktest.Check(t)
	const links, large = 5, 3 << 20
	sizes := []int{smallFrame, 300_000, frames.MediumFrame, large}
	for seed, limit := range []int{1, 1 << 20, 6 << 20, 12 << 20} {
		random, budget := rand.New(rand.NewPCG(uint64(seed), 0)), frames.NewBudget(limit, nil)
		var channels []*link
		for range links {
			random.Shuffle(len(sizes), func(i, j int) { sizes[i], sizes[j] = sizes[j], sizes[i] })
			piece := func() int { return random.IntN(2) * 200_000 }
			channels = append(channels, budgeted(budget, &script{piece: piece}, sizes...))
		}
		var held []*buffer.Buffer
		most := limit + buffer.Cost(large) + buffer.Cost(frames.MediumFrame) + buffer.Cost(smallFrame)
		for received, steps := 0, 0; received < links*len(sizes) || len(held) > 0; steps++ {
			c := channels[random.IntN(links)]
			if c.Need() == frames.NeedsRoom {
				c.Overdraw()
			}
			c.Read(1, start)
			require.Less(t, steps, 50_000, "deadlocked at the limit %d", limit)
			require.LessOrEqual(t, budget.Used(), most)
			for frame := range c.Receive(1, start) {
				held, received = append(held, frame.Buffer), received+1
			}
			if len(held) > 0 && random.IntN(40) == 0 {
				held[0].Release()
				held = held[1:]
			}
		}
		require.Zero(t, budget.Used())
	}
}
