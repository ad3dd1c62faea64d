//go:build linux

package worker

import (
	"time"

	"github.com/klink/klink/bench/internal/kafka"
)

// StartKafka starts a client of the real broker.
func StartKafka(job kafka.Job) (*Process, error) {
	p, err := startSelf(string(job.Client))
	if err != nil {
		return nil, err
	}
	return p, p.Replace(job)
}

// Replace gives the process a new client of the real broker.
func (p *Process) Replace(job kafka.Job) error {
	_, err := p.ask(request{Kafka: &job})
	time.Sleep(settling)
	return err
}

// TimeRound runs a round, and returns how long it took by the clock.
func (p *Process) TimeRound() (time.Duration, error) {
	began := time.Now()
	_, err := p.ask(request{Round: true})
	return time.Since(began), err
}

func (s *state) replaceKafka(job kafka.Job) (err error) {
	if s.kafka.Close != nil {
		s.kafka.Close()
	}
	s.kafka, err = job.NewRunner()
	return err
}
