//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/measure"
	"github.com/klink/klink/bench/internal/report"
	"github.com/klink/klink/bench/internal/worker"
	"github.com/klink/klink/integration/broker"
)

// section is one table, and one list of the JSON.
type section struct {
	name, title string
	measure     func(measure.Plan) ([]report.Row, error)
	rows        func(*report.Results) *[]report.Row
}

var sections = []section{
	{"cpu", "Client CPU per frame over TLS", measure.Plan.CPU, func(r *report.Results) *[]report.Row { return &r.CPU }},
}

func main() {
	log.SetFlags(0)
	worker.Main()
	log.SetPrefix("bench: ")
	if err := run(parseFlags(os.Args[1:]), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(o options, stdout io.Writer) (err error) {
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	if o.plan.Identity, err = echo.NewIdentity(); err != nil {
		return err
	}
	results := report.Results{Machine: report.ThisMachine()}
	if o.needsJava() {
		if o.plan.Java, results.Machine.Java, err = findJava(); err != nil {
			return fmt.Errorf("%w; -peers can leave java out", err)
		}
	}
	if _, err := fmt.Fprintln(stdout, results.Machine); err != nil {
		return err
	}
	for _, s := range o.sections {
		began := time.Now()
		rows, err := s.measure(o.plan)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if err := report.Print(stdout, fmt.Sprintf("%s (%s, %.0f s)", s.title, s.name, time.Since(began).Seconds()), rows); err != nil {
			return err
		}
		// A later section that fails does not lose this one.
		*s.rows(&results) = rows
		if err := results.Save(filepath.Join(o.out, "results.json")); err != nil {
			return err
		}
	}
	return nil
}

func (o options) needsJava() bool {
	return slices.Contains(o.plan.Peers, client.Java) && slices.ContainsFunc(o.sections, func(s section) bool { return s.name == "cpu" })
}

func findJava() (java broker.Java, version string, err error) {
	if java, err = broker.FindJava(context.Background()); err != nil {
		return java, "", err
	}
	words := java.Command("--version")
	banner, err := exec.Command(words[0], words[1:]...).Output()
	fields := strings.Fields(string(banner))
	return java, strings.Join(fields[:min(2, len(fields))], " "), err
}
