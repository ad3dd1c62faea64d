package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRatiosArePairedAndPointTheRightWay(t *testing.T) {
	// The rounds' ratios are 1, 2, 2, 4 and 8, and that of the medians would be 4.
	c := Comparison{
		Client: Samples{Values: []float64{16, 1, 2, 4, 8}},
		Peer:   Samples{Values: []float64{16, 2, 4, 16, 64}},
	}
	for _, want := range []struct {
		direction Direction
		target    float64
		ratio     float64
		quartiles [2]float64
		verdict   string
	}{
		{Saving, 2, 2, [2]float64{2, 4}, "≥ 2.00 met"},
		{Saving, 2.1, 2, [2]float64{2, 4}, "≥ 2.10 MISSED"},
		{Cost, 0.5, 0.5, [2]float64{0.25, 0.5}, "≤ 0.50 met"},
		{Cost, 0.4, 0.5, [2]float64{0.25, 0.5}, "≤ 0.40 MISSED"},
		{Cost, 0, 0.5, [2]float64{0.25, 0.5}, "none"},
	} {
		c.Direction, c.Target = want.direction, want.target
		row := c.Row()
		assert.InDelta(t, want.ratio, row.Ratio, 1e-9)
		assert.Equal(t, want.quartiles, row.Quartiles)
		assert.Equal(t, want.verdict, row.verdict())
	}
}
