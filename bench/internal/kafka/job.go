// Package kafka has klink, franz-go and sarama as clients of a real broker, over SASL_SSL with SCRAM-SHA-512
// at 4,096 iterations.
//
// One link is the same work for each: a name lookup, TCP, TLS, ApiVersions, the login, one Metadata request
// answered and decoded, and the close. Links are opened one at a time. Making the client is not counted, and
// no client opens a link of its own for metadata, which the broker's count of connections confirms.
//
// Producing is franz-go on both sides, with 1 KiB records to one partition and acks=all, from the first record
// to the last acknowledgement on links that are already open.
//
// Requests are Metadata for one topic, from 64 goroutines over one link that is already open, each with a context
// that can be cancelled. Every reply is decoded and checked.
package kafka

import "runtime"

// Client is a client's name in results.
type Client string

// The clients. Franz and Dialer also produce, and Franz and RPC make requests.
const (
	Selector    Client = "klink"
	Dialer      Client = "klink-dialer"
	RPC         Client = "klink-rpc"
	Franz       Client = "franz-go"
	Sarama      Client = "sarama"
	TunedSarama Client = "tuned-sarama"
)

// Job is a client, and what it does in a round: a number of links, of records or of requests.
type Job struct {
	Client                   Client
	Target                   Target
	Links, Records, Requests int
}

// Runner is a client that has been made, and has opened no link before its first round.
type Runner struct {
	Round func() error
	Close func()
}

// NewRunner returns a new client, which shares no cache with any other.
func (j Job) NewRunner() (Runner, error) {
	defer runtime.GC() // No round should pay for the garbage of making it.
	if j.Requests > 0 {
		return newRequester(j)
	}
	if j.Records > 0 {
		p, err := newProducer(j.Target, j.Client == Dialer)
		return Runner{func() error { return p.produce(j.Records) }, func() { p.client.Close() }}, err
	}
	l, err := linkers[j.Client](j.Target)
	round := func() error {
		for range j.Links {
			if err := l.link(); err != nil {
				return err
			}
		}
		return nil
	}
	return Runner{round, func() { l.Close() }}, err
}
