//go:build linux

package measure

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachRoundHasEverySideOnceAndInANewOrder(t *testing.T) {
	const rounds, sides = 100, 3
	turns := 0
	measured, err := inTurns(rounds, sides, func(int) (int, error) { turns++; return turns - 1, nil })
	require.NoError(t, err)
	for _, side := range measured {
		require.Len(t, side, rounds)
		places := map[int]bool{}
		for round, turn := range side {
			require.Equal(t, round, turn/sides)
			places[turn%sides] = true
		}
		assert.Len(t, places, sides)
	}
}
