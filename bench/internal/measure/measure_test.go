//go:build linux

package measure

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachRoundHasEverySideOnceAndInANewOrder(t *testing.T) {
	const rounds, sides = 100, 3
	calls := 0
	measured, err := interleave(rounds, sides, func(int) (int, error) { calls++; return calls - 1, nil })
	require.NoError(t, err)
	for _, side := range measured {
		require.Len(t, side, rounds)
		positions := map[int]bool{}
		for round, call := range side {
			require.Equal(t, round, call/sides)
			positions[call%sides] = true
		}
		assert.Len(t, positions, sides)
	}
}
