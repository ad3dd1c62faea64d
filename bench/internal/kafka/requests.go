package kafka

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/rpc"
)

const callers = 64

func newRequester(j Job) (Runner, error) {
	if j.Client == RPC {
		client, err := rpc.NewClient(j.Target.klink())
		if err != nil {
			return Runner{}, err
		}
		return Runner{func() error { return j.request(client.Broker(j.Target.Addr)) }, func() { client.Close() }}, nil
	}
	client, err := kgo.NewClient(j.Target.franz()...)
	if err != nil {
		return Runner{}, err
	}
	return Runner{func() error { return j.request(client.SeedBrokers()[0]) }, client.Close}, nil
}

// request shares the job's requests among the callers, each of which waits for one reply before it asks again.
func (j Job) request(broker kmsg.Requestor) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	errs := make([]error, callers)
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for i := caller; i < j.Requests && errs[caller] == nil; i += callers {
				request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &j.Target.Topic}}}
				answer, err := request.RequestWith(ctx, broker)
				if err == nil {
					err = checkAnswer(answer)
				}
				errs[caller] = err
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
