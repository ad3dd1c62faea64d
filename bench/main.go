//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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
	{"cpu", "Client CPU per frame over TLS", measure.Plan.CPU,
		func(r *report.Results) *[]report.Row { return &r.CPU }},
	{"sasl", "SASL_SSL beside SSL, CPU per frame", measure.Plan.SASL,
		func(r *report.Results) *[]report.Row { return &r.SASL }},
	{"memory", "Heap and stacks per idle link", measure.Plan.Memory,
		func(r *report.Results) *[]report.Row { return &r.Memory }},
	{"scale", "Many links beside few", measure.Plan.Scale,
		func(r *report.Results) *[]report.Row { return &r.Scale }},
	{"storm", "An established link in a storm of handshakes", measure.Plan.Storm,
		func(r *report.Results) *[]report.Row { return &r.Storm }},
	{"reconnect", "Client CPU per link to a real broker, with SCRAM-SHA-512 over TLS", measure.Plan.Reconnect,
		func(r *report.Results) *[]report.Row { return &r.Reconnect }},
	{"dialer", "franz-go producing to a real broker, through the dialer and by itself", measure.Plan.Dialer,
		func(r *report.Results) *[]report.Row { return &r.Dialer }},
	{"rpc", "Client CPU per small request to a real broker, from 64 goroutines", measure.Plan.RPC,
		func(r *report.Results) *[]report.Row { return &r.RPC }},
	{"proxy", "klink proxy beside a blind relay, for each request", measure.Plan.Proxy,
		func(r *report.Results) *[]report.Row { return &r.Proxy }},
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
	if err := o.checkDescriptors(); err != nil {
		return err
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	if o.plan.Identity, err = echo.NewIdentity(); err != nil {
		return err
	}
	results := report.Results{Machine: report.ThisMachine()}
	if o.measures("cpu") && slices.Contains(o.plan.Peers, client.Java) {
		if o.plan.Java, results.Machine.Java, err = findJava(); err != nil {
			return fmt.Errorf("%w; to measure without Java, use "+
				"make bench QUICK=1 BENCH_FLAGS=-peers=plain-go,tuned-go,nbio,floor", err)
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
		title := fmt.Sprintf("%s (%s, %.0f s)", s.title, s.name, time.Since(began).Seconds())
		if err := report.Print(stdout, title, rows); err != nil {
			return err
		}
		// Save after each section, so that a later failure does not lose this one.
		*s.rows(&results) = rows
		if err := results.Save(filepath.Join(o.out, "results.json")); err != nil {
			return err
		}
	}
	return nil
}

func (o options) measures(name string) bool {
	return slices.ContainsFunc(o.sections, func(s section) bool { return s.name == name })
}

// checkDescriptors reports too low a limit on descriptors now, and not minutes into the run. The server holds the links
// of all the clients in a comparison at once.
func (o options) checkDescriptors() error {
	const spare, saslSides = 200, 3
	links := 0
	for _, w := range o.plan.Workloads {
		links = max(links, w.Links*max(1+len(o.plan.Peers), saslSides))
	}
	if o.measures("memory") || o.measures("scale") {
		links = max(links, o.plan.ManyLinks+o.plan.ManyLinks/10)
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	if limit.Cur < uint64(links+spare) {
		return fmt.Errorf("this run needs %d descriptors, and may open %d: raise ulimit -Hn, or measure fewer links",
			links+spare, limit.Cur)
	}
	return nil
}

func findJava() (java broker.Java, version string, err error) {
	if java, err = broker.FindJava(context.Background()); err != nil {
		return java, "", err
	}
	ask := func(args ...string) ([]byte, error) {
		words := java.Command(args...)
		return exec.Command(words[0], words[1:]...).Output()
	}
	if _, err := ask("--describe-module", "jdk.compiler"); err != nil {
		return java, "", errors.New("this Java has no compiler: install a JDK")
	}
	banner, err := ask("--version")
	fields := strings.Fields(string(banner))
	return java, strings.Join(fields[:min(2, len(fields))], " "), err
}
