package main

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// asksForJSON reads the arguments itself, since cobra stops at the first that is wrong.
func asksForJSON(args []string) (asked bool) {
	for _, arg := range args {
		if name, value, hasValue := strings.Cut(arg, "="); name == "--json" {
			on, err := strconv.ParseBool(value)
			asked = !hasValue || on || err != nil
		}
	}
	return asked
}

func writeJSON(out io.Writer, report probe.Report) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(report) // There is nowhere to report that the output is gone.
}

func usageReport(err error, command *cobra.Command) probe.Report {
	wrong := linkerr.New(linkerr.Config, err).At("", linkerr.StageConfig)
	wrong.Hint = "run '" + command.CommandPath() + " --help' for usage"
	return probe.Report{Failure: wrong}
}
