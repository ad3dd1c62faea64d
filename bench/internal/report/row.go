// Package report turns samples into ratios, and writes them as a table and as JSON.
package report

import "slices"

// Unit is what a row's values count.
type Unit string

// The units.
const (
	NanosPerFrame Unit = "ns/frame"
	BytesPerLink  Unit = "B/link"
	Nanos         Unit = "ns"
	Bytes         Unit = "B"
)

// Direction is which way a ratio is taken.
type Direction string

// The directions. A saving should be at least its target, and a cost at most.
const (
	Saving Direction = "peer/client"
	Cost   Direction = "client/peer"
)

// Samples has one side's value in each round.
type Samples struct {
	Name   string
	Values []float64
}

// Comparison is two sides that were measured in the same rounds.
type Comparison struct {
	Workload     string
	Client, Peer Samples
	Unit         Unit
	Direction    Direction
	// Target is zero for a row that is there only to explain another.
	Target float64
}

// Row is the outcome of a comparison.
type Row struct {
	Workload string `json:"workload"`
	Client   string `json:"client"`
	Peer     string `json:"peer"`
	// Ratio is the median of the rounds' own ratios, so a slow moment of the machine cancels out.
	Ratio     float64    `json:"ratio"`
	Quartiles [2]float64 `json:"quartiles"`
	Direction Direction  `json:"ratio_of"`
	Rounds    int        `json:"rounds"`
	Target    float64    `json:"target,omitzero"`
	Met       *bool      `json:"met,omitzero"`
	// ClientValue and PeerValue are each side's own median.
	ClientValue float64 `json:"client_value"`
	PeerValue   float64 `json:"peer_value"`
	Unit        Unit    `json:"unit"`
}

// Row pairs the samples, round by round.
func (c Comparison) Row() Row {
	above, below := c.Client.Values, c.Peer.Values
	if c.Direction == Saving {
		above, below = below, above
	}
	ratios := make([]float64, len(above))
	for i := range ratios {
		ratios[i] = above[i] / below[i]
	}
	row := Row{
		Workload: c.Workload, Client: c.Client.Name, Peer: c.Peer.Name,
		Ratio: Median(ratios), Quartiles: [2]float64{quantile(ratios, 0.25), quantile(ratios, 0.75)},
		Direction: c.Direction, Rounds: len(ratios), Target: c.Target,
		ClientValue: Median(c.Client.Values), PeerValue: Median(c.Peer.Values), Unit: c.Unit,
	}
	if c.Target != 0 {
		row.Met = new(c.Direction == Saving && row.Ratio >= c.Target || c.Direction == Cost && row.Ratio <= c.Target)
	}
	return row
}

// Median returns the median of values, which must not be empty.
func Median(values []float64) float64 { return quantile(values, 0.5) }

// quantile interpolates between the two nearest values.
func quantile(values []float64, share float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	position := share * float64(len(sorted)-1)
	low := int(position)
	high := min(low+1, len(sorted)-1)
	return sorted[low] + (sorted[high]-sorted[low])*(position-float64(low))
}
