//go:build linux

package measure

import "math/rand/v2"

// inTurns returns what each side measured in each round. The sides take turns, in a new order each round.
func inTurns[T any](rounds, sides int, run func(side int) (T, error)) ([][]T, error) {
	measured := make([][]T, sides)
	for range rounds {
		for _, side := range rand.Perm(sides) {
			value, err := run(side)
			if err != nil {
				return nil, err
			}
			measured[side] = append(measured[side], value)
		}
	}
	return measured, nil
}
