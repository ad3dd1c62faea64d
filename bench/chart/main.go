// Command chart draws the CPU table of a results.json as an SVG.
package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"html/template"
	"log"
	"os"
	"slices"

	"github.com/klink/klink/bench/internal/report"
)

// The layout, in pixels. Panels stand in two columns.
const (
	headerHeight = 62
	panelWidth   = 430
	panelPadding = 44
	barPitch     = 22
	longestBar   = 230
)

var titles = map[string]string{
	"pingpong":  "1 link, 128 B ping-pong",
	"links":     "1,000 links, 128 B, 1 in flight",
	"pipelined": "100 links, 128 B, 16 in flight",
	"bulk":      "4 links, 1 MiB frames",
}

//go:embed chart.svg.tmpl
var layout string

type chart struct {
	Height  int
	Machine string
	Panels  []panel
}

// panel is one workload, on a scale of its own.
type panel struct {
	X, Y  int
	Title string
	// OurMicros is klink's CPU per frame, and Scale the length of its bar.
	OurMicros, Scale float64
	Bars             []bar
}

// bar is a client's CPU as a multiple of klink's, with the quartiles.
type bar struct {
	Y                int
	Name             string
	Low, Times, High float64
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: chart results.json chart.svg")
	}
	if err := convert(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("chart: ", err)
	}
}

func convert(from, to string) error {
	results, err := report.Load(from)
	if err != nil {
		return err
	}
	if len(results.CPU) == 0 {
		return errors.New("the results have no cpu section")
	}
	times := template.FuncMap{"times": func(a, b float64) int { return int(a*b + 0.5) }}
	var svg bytes.Buffer
	if err := template.Must(template.New("").Funcs(times).Parse(layout)).Execute(&svg, chartOf(results)); err != nil {
		return err
	}
	return os.WriteFile(to, svg.Bytes(), 0o644)
}

func chartOf(results report.Results) chart {
	c := chart{Machine: results.Machine.String()}
	for rows := results.CPU; len(rows) > 0; {
		n := slices.IndexFunc(rows, func(r report.Row) bool { return r.Workload != rows[0].Workload })
		if n < 0 {
			n = len(rows)
		}
		p, height := panelOf(rows[:n]), panelPadding+(n+1)*barPitch
		p.X, p.Y = len(c.Panels)%2*panelWidth, headerHeight+len(c.Panels)/2*height
		c.Panels, c.Height, rows = append(c.Panels, p), p.Y+height, rows[n:]
	}
	return c
}

func panelOf(rows []report.Row) panel {
	p := panel{Title: cmp.Or(titles[rows[0].Workload], rows[0].Workload), OurMicros: rows[0].ClientValue / 1e3}
	p.Bars = []bar{{Name: rows[0].Client, Low: 1, Times: 1, High: 1}}
	longest := 1.0
	for i, r := range rows {
		b := bar{Y: (i + 1) * barPitch, Name: r.Peer, Low: r.Quartiles[0], Times: r.Ratio, High: r.Quartiles[1]}
		if r.Direction == report.Cost {
			b.Low, b.Times, b.High = 1/b.High, 1/b.Times, 1/b.Low
		}
		p.Bars, longest = append(p.Bars, b), max(longest, b.High)
	}
	p.Scale = longestBar / longest
	return p
}
