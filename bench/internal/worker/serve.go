//go:build linux

package worker

import (
	"encoding/json"
	"log"
	"os"
	"runtime/pprof"

	"github.com/klink/klink/bench/internal/client"
	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/kafka"
	"github.com/klink/klink/bench/internal/relay"
	"github.com/klink/klink/bench/internal/workload"
)

// workerVariable makes this program a worker.
const workerVariable = "KLINK_BENCH_WORKER"

// wave is how many links are opened at once. All of 10,000 would overflow the listener's backlog.
const wave = 100

// Job is a client and its links.
type Job struct {
	Client   client.Name
	Server   echo.Endpoint
	Workload workload.Workload
	// IdleLinks are opened beside those of the workload.
	IdleLinks int
}

// request has one field set.
type request struct {
	Open    *Job   `json:",omitzero"`
	Round   bool   `json:",omitzero"`
	Profile string `json:",omitzero"`
	// MemoryAfter is the size of a frame.
	MemoryAfter int            `json:",omitzero"`
	Storm       *client.Storm  `json:",omitzero"`
	Serve       *echo.Identity `json:",omitzero"`
	Kafka       *kafka.Job     `json:",omitzero"`
	Relay       *relay.Broker  `json:",omitzero"`
}

// reply has one field set, or none.
type reply struct {
	MemoryPerLink float64       `json:",omitzero"`
	Span          client.Span   `json:",omitzero"`
	Server        echo.Endpoint `json:",omitzero"`
	RelayAddr     string        `json:",omitzero"`
}

// Main never returns in a worker, and does nothing in any other process. Call it first in main and in TestMain.
func Main() {
	if os.Getenv(workerVariable) == "" {
		return
	}
	if err := serve(json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)); err != nil {
		log.Fatal(err)
	}
	pprof.StopCPUProfile()
	os.Exit(0)
}

// state is what a worker keeps between requests.
type state struct {
	client client.Client
	links  int
	round  workload.Round
	kafka  kafka.Runner // in place of client

	memoryWithoutLinks float64
}

func serve(requests *json.Decoder, replies *json.Encoder) error {
	var s state
	for requests.More() {
		var r request
		if err := requests.Decode(&r); err != nil {
			return err
		}
		answer, err := s.handle(r)
		if err != nil {
			return err
		}
		if err := replies.Encode(answer); err != nil {
			return err
		}
	}
	return nil
}

func (s *state) handle(r request) (answer reply, err error) {
	switch {
	case r.Open != nil:
		err = s.open(*r.Open)
	case r.Kafka != nil:
		err = s.replaceKafka(*r.Kafka)
	case r.Round && s.client == nil:
		err = s.kafka.Round()
	case r.Round:
		err = s.client.Run(s.round)
	case r.Profile != "":
		err = startProfile(r.Profile)
	case r.MemoryAfter > 0:
		answer.MemoryPerLink, err = s.memoryAfter(r.MemoryAfter)
	case r.Storm != nil:
		answer.Span, err = r.Storm.Run()
	case r.Relay != nil:
		answer.RelayAddr, err = relay.StartBlind(*r.Relay)
	case r.Serve != nil:
		answer.Server, err = serveEchoes(*r.Serve)
	}
	return answer, err
}

func (s *state) open(job Job) (err error) {
	if s.client, err = client.New(job.Client, job.Server, job.Workload.InFlight); err != nil {
		return err
	}
	s.round, s.links = job.Workload.NewRound(), job.Workload.Links+job.IdleLinks
	s.memoryWithoutLinks = memoryInUse()
	for opened := 0; opened < s.links && err == nil; opened += wave {
		err = s.client.Open(min(wave, s.links-opened))
	}
	return err
}

// startProfile leaves the file open until the process ends.
func startProfile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}
