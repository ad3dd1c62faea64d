package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

type probeFlags struct {
	settings settingsFlags
	route    routeFlags
	options  probe.Options
	json     bool
}

func newProbeCommand() *cobra.Command {
	var flags probeFlags
	command := &cobra.Command{
		Use:   "probe",
		Short: "Check the links to a cluster, and say why one fails",
		Long: "Probe connects to each bootstrap server and to each broker that they advertise, and times\n" +
			"DNS, TCP, TLS, SASL and a real request. Where a link fails, it finds out what the port\n" +
			"speaks, and prints the settings to change.\n\n" +
			"Exit status: 0 if the check passes, 1 if it fails, 2 after wrong usage or settings.\n" +
			"Without --require, every link must work.",
		Example: "  klink probe -F client.properties\n" +
			"  klink probe -b broker-1:9093 -X security.protocol=SSL --json",
		Args: flagsOnly,
		RunE: func(command *cobra.Command, _ []string) error { return runProbe(command, flags) },
	}
	set := command.Flags()
	set.SortFlags = false
	flags.settings.register(command)
	flags.route.register(command)
	set.DurationVar(&flags.options.Timeout, "timeout", 10*time.Second, "end the whole run within this time")
	set.BoolVar(&flags.options.BootstrapOnly, "bootstrap-only", false, "leave out the advertised brokers")
	set.BoolVar(&flags.options.Renew, "renew", false, "renew each SASL session once (KIP-368)")
	set.Var((*requireFlag)(&flags.options.Require), "require", "pass if `all|any|N` brokers work")
	set.StringVar(&flags.options.ExpectClusterID, "expect-cluster-id", "", "fail unless the cluster has this `ID`")
	set.IntVar(&flags.options.MinDays, "min-days", 0, "fail if a certificate has less than `N` days left")
	set.BoolVar(&flags.json, "json", false, "print one JSON object, whatever the outcome")
	completeFlag(command, "require", cobra.FixedCompletions([]string{"all", "any"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func runProbe(command *cobra.Command, flags probeFlags) error {
	switch {
	case flags.options.Timeout <= 0:
		return fmt.Errorf("--timeout must be above zero, not %v", flags.options.Timeout)
	case flags.options.MinDays < 0:
		return fmt.Errorf("--min-days must be zero or more, not %d", flags.options.MinDays)
	case flags.options.ExpectClusterID == "" && command.Flags().Changed("expect-cluster-id"):
		// An unset variable in a script must not turn the check off.
		return errors.New("--expect-cluster-id is empty")
	case strings.HasPrefix(flags.options.ExpectClusterID, "-") && strings.Contains(flags.options.ExpectClusterID, "="):
		// A flag that lacks its value takes the next word, which may be -Xkey=secret.
		return errors.New("--expect-cluster-id needs an id")
	}
	overrides, err := flags.settings.parse()
	if err != nil {
		return err
	}
	flags.route.override(command, overrides)
	ctx, cancel := context.WithTimeout(command.Context(), flags.options.Timeout)
	defer cancel()

	var report probe.Report
	config, err := loadSettings(ctx, flags.settings, overrides)
	if err != nil {
		report.Failure = linkerr.From(err, linkerr.Config).At("", linkerr.StageConfig)
	} else {
		progress := newProgressLine(command.ErrOrStderr())
		flags.options.Progress = progress.show
		report = probe.Run(ctx, config, flags.options)
		progress.clear()
	}

	outcome := outcomeOf(report)
	switch {
	case flags.json:
		writeJSON(command.OutOrStdout(), report)
	case len(report.Links) == 0 || errors.Is(outcome, context.Canceled):
		newProbePrinter(command.ErrOrStderr()).warnings(report.Warnings)
		return outcome
	default:
		newProbePrinter(command.OutOrStdout()).report(config, report)
	}
	if outcome != nil {
		return reported{outcome}
	}
	return nil
}

func outcomeOf(report probe.Report) error {
	switch {
	case report.Failure == nil:
		return nil
	case report.Failure.Cause == linkerr.Config:
		return badSettings{report.Failure}
	default:
		return failure{report.Failure}
	}
}

// requireFlag is the value of --require.
type requireFlag probe.Requirement

func (*requireFlag) Type() string { return "all|any|N" }

func (f *requireFlag) String() string {
	if probe.Requirement(*f) == probe.RequireAll {
		return "all"
	}
	return strconv.Itoa(int(*f))
}

func (f *requireFlag) Set(value string) error {
	switch count, err := strconv.Atoi(value); {
	case value == "all":
		*f = requireFlag(probe.RequireAll)
	case value == "any":
		*f = requireFlag(probe.RequireAny)
	case err == nil && count > 0:
		*f = requireFlag(count)
	default:
		return errors.New("it must be all, any, or a number above zero")
	}
	return nil
}

// asksForJSON reports whether args has --json. It parses them itself, because cobra stops at the first bad argument.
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
	_ = encoder.Encode(report) // There is nowhere to report a write error.
}

func usageReport(err error, command *cobra.Command) probe.Report {
	wrong := linkerr.New(linkerr.Config, err).At("", linkerr.StageConfig)
	wrong.Hint = "run '" + command.CommandPath() + " --help' for usage"
	return probe.Report{Failure: wrong}
}
