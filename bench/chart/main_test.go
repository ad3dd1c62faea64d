package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/bench/internal/report"
)

func TestEveryBarIsAMultipleOfKlink(t *testing.T) {
	from, to := filepath.Join(t.TempDir(), "results.json"), filepath.Join(t.TempDir(), "chart.svg")
	require.NoError(t, report.Results{Machine: report.Machine{CPU: "<A & B>"}, CPU: []report.Row{
		{Workload: "bulk", Peer: "nbio", Ratio: 3, Quartiles: [2]float64{2, 4}, Direction: report.Saving},
		{Workload: "links", Peer: "floor", Ratio: 2, Quartiles: [2]float64{1, 4}, Direction: report.Cost},
	}}.Save(from))
	require.NoError(t, convert(from, to))
	svg, err := os.ReadFile(to)
	require.NoError(t, err)
	require.NoError(t, xml.Unmarshal(svg, new(struct{})))
	assert.Regexp(t, `(?s)1 MiB.*nbio.*3\.00×.*1,000 links.*floor.*0\.50×`, string(svg))
}
