package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Print writes rows as a table under a title.
func Print(to io.Writer, title string, rows []Row) error {
	lines := []string{"", title, "workload\tclient\t\tpeer\t\tratio of\tmedian\tquartiles\ttarget"}
	for _, r := range rows {
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%.2f\t%.2f–%.2f\t%s",
			r.Workload, r.Client, r.Unit.format(r.ClientValue), r.Peer, r.Unit.format(r.PeerValue),
			strings.ReplaceAll(string(r.Direction), "/", " ÷ "), r.Ratio, r.Quartiles[0], r.Quartiles[1], r.verdict()))
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

func (u Unit) format(value float64) string {
	switch u {
	case NanosPerFrame:
		return fmt.Sprintf("%8.2f µs", value/1e3)
	case Nanos:
		return fmt.Sprintf("%8.3f ms", value/1e6)
	case Bytes:
		return fmt.Sprintf("%7.1f MiB", value/(1<<20))
	case BytesPerLink:
		return fmt.Sprintf("%7.1f KiB", value/(1<<10))
	}
	return fmt.Sprintf("%8.2f %s", value, u)
}

func (r Row) verdict() string {
	if r.Met == nil {
		return "none"
	}
	bound, outcome := "≤", "MISSED"
	if r.Direction == Saving {
		bound = "≥"
	}
	if *r.Met {
		outcome = "met"
	}
	return fmt.Sprintf("%s %.2f %s", bound, r.Target, outcome)
}
