//go:build linux

package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/measure"
	"github.com/klink/klink/bench/internal/workload"
)

type options struct {
	plan     measure.Plan
	sections []section
	out      string
}

// parseFlags ends the program if a flag is wrong.
func parseFlags(args []string) options {
	o := options{
		sections: sections,
		plan:     measure.Plan{Rounds: 15, ManyLinks: 10_000, Workloads: workload.Standard, Peers: client.Peers},
	}
	clientName := func(name client.Name) string { return string(name) }
	goClients := []client.Name{
		client.Klink, client.KlinkSASL, client.KlinkRenewing, client.PlainGo, client.TunedGo, client.Nbio, client.Floor,
	}

	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	listFlag(flags, &o.sections, "sections", "measure only these", sections, func(s section) string { return s.name })
	listFlag(flags, &o.plan.Workloads, "workloads", "run only these", workload.Standard,
		func(w workload.Workload) string { return w.Name })
	listFlag(flags, &o.plan.Peers, "peers", "compare only with these", client.Peers, clientName)
	listFlag(flags, &o.plan.Profiled, "profile", "write CPU profiles of these clients, which slows them",
		goClients, clientName)
	countFlag(flags, &o.plan.Rounds, "rounds", "rounds in each comparison", 1)
	countFlag(flags, &o.plan.ManyLinks, "links", "links in memory and scale; a storm has a tenth", 20)
	flags.DurationVar(&o.plan.JavaWarmUp, "java-warm-up", 12*time.Second,
		"how long the JVM runs each workload before it counts")
	flags.StringVar(&o.out, "out", "out", "the `directory` for results.json and the profiles")
	_ = flags.Parse(args) // It exits on an error.
	o.plan.ProfileDir = o.out
	return o
}

func countFlag(flags *flag.FlagSet, count *int, name, usage string, least int) {
	flags.Func(name, fmt.Sprintf("the `number` of %s (default %d)", usage, *count), func(text string) (err error) {
		if *count, err = strconv.Atoi(text); err != nil || *count < least {
			return fmt.Errorf("it must be a whole number, and at least %d", least)
		}
		return nil
	})
}

// listFlag defines a flag that picks some of the choices by their names.
func listFlag[T any](flags *flag.FlagSet, picked *[]T, name, usage string, choices []T, nameOf func(T) string) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = nameOf(choice)
	}
	flags.Func(name, usage+": a `list` from "+strings.Join(names, ","), func(list string) error {
		*picked = nil
		for item := range strings.SplitSeq(list, ",") {
			i := slices.Index(names, strings.ToLower(strings.TrimSpace(item)))
			if i < 0 {
				return fmt.Errorf("%q is none of %s", item, strings.Join(names, ", "))
			}
			*picked = append(*picked, choices[i])
		}
		return nil
	})
}
