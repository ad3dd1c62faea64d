package rotation_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
)

// source counts how often it is asked, and panics while its revision is zero.
type source struct {
	*rotation.Tracker
	revision, asked atomic.Uint64
}

func newSource() *source {
	s := &source{}
	s.revision.Store(1)
	s.Tracker = rotation.NewTracker(func(context.Context) uint64 {
		if s.asked.Add(1); s.revision.Load() == 0 {
			panic("no revision")
		}
		return s.revision.Load()
	})
	return s
}

// refuse makes one attempt at the peer "a" that fails, and reports whether it reached the peer.
func (s *source) refuse(t *testing.T) (failure *linkerr.Error, sent bool) {
	if held := s.Begin(t.Context(), "a"); held != nil {
		return s.Refused("a", held), false
	}
	return s.Refused("a", linkerr.New(linkerr.BadCredentials, nil)), true
}

func (s *source) pause(t *testing.T) *rotation.Pause {
	s.Accepted("a")
	_, _ = s.refuse(t)
	failure, _ := s.refuse(t)
	pause, ok := errors.AsType[*rotation.Pause](failure)
	require.True(t, ok)
	return pause
}

func TestARefusalIsFinalUntilTheSourceHasWorked(t *testing.T) {
	s := newSource()
	for range 3 {
		failure, sent := s.refuse(t)
		assert.True(t, sent)
		assert.False(t, failure.Retriable)
	}
	s.Accepted("b")
	failure, _ := s.refuse(t)
	assert.True(t, failure.Retriable)
	assert.Zero(t, s.asked.Load())
}

func TestRefusedCredentialsAreRetriedWithGrowingPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSource()
		s.Accepted("a")
		var sentAt []float64
		for began := time.Now(); time.Since(began) < 100*time.Second; time.Sleep(250 * time.Millisecond) {
			failure, sent := s.refuse(t)
			require.True(t, failure.Retriable)
			require.ErrorIs(t, failure, linkerr.BadCredentials)
			if sent {
				sentAt = append(sentAt, time.Since(began).Seconds())
			}
		}
		assert.Equal(t, []float64{0, 0.25, 1.25, 2.25, 4.25, 8.25, 16.25, 32.25, 62.25, 92.25}, sentAt)

		assert.Nil(t, s.Begin(t.Context(), "b"), "another broker may still take them")
		s.revision.Add(1)
		assert.Nil(t, s.Begin(t.Context(), "a"), "new credentials are sent at once")
	})
}

func TestWaitersShareOnePollThatStopsWhenNoneIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSource()
		pause := s.pause(t)
		var told atomic.Int32
		pause.OnChange(func() { t.Error("a waiter that had stopped was told") })()
		for range 1000 {
			defer pause.OnChange(func() { told.Add(1) })()
		}
		s.asked.Store(0)
		time.Sleep(5100 * time.Millisecond)
		s.revision.Store(0)
		time.Sleep(5 * time.Second)
		assert.Zero(t, told.Load())

		s.revision.Store(2)
		time.Sleep(time.Hour)
		assert.EqualValues(t, 1000, told.Load())
		assert.EqualValues(t, 21, s.asked.Load())
	})
}
