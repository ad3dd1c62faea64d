package proxy

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// otherBrokersTimeout keeps a broker that has just gone down from holding up the first logins.
const otherBrokersTimeout = time.Second

// currentVersions answers a client that asks for API versions before its login. The proxy has no link to a broker for
// that client yet, so it gives the versions that all brokers share.
func (m *monitor) currentVersions(ctx context.Context) ([]transport.APIVersion, error) {
	select {
	case <-m.hasVersions:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.versions, nil
}

// heldUp reports whether a client's login timed out while no broker had given its versions yet. That is the cluster's
// fault, which the monitor has logged.
func (m *monitor) heldUp(failure *linkerr.Error) bool {
	select {
	case <-m.hasVersions:
		return false
	default:
		return failure.Stage == linkerr.StageSASL && failure.Cause == linkerr.Timeout
	}
}

// askForVersions needs an answer from addr. Any other broker that answers narrows the list, as in a rolling upgrade.
func (m *monitor) askForVersions(ctx context.Context, addr string) error {
	shared, err := m.versionsOf(ctx, addr)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, otherBrokersTimeout)
	defer cancel()
	others := m.directory.addrs()
	lists := make([][]transport.APIVersion, len(others))
	var asking sync.WaitGroup
	for i, other := range others {
		asking.Go(func() { lists[i], _ = m.versionsOf(ctx, other) }) // Its own clients report a broker that fails.
	}
	asking.Wait()
	for _, list := range lists {
		if len(list) > 0 {
			shared = intersect(shared, list)
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.versions = shared
	select {
	case <-m.hasVersions:
	default:
		close(m.hasVersions)
	}
	return nil
}

func (m *monitor) versionsOf(ctx context.Context, addr string) (versions []transport.APIVersion, err error) {
	reply, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, m.client.Broker(addr))
	if err != nil {
		return nil, err
	}
	for _, api := range reply.ApiKeys {
		versions = append(versions, transport.APIVersion{Key: api.ApiKey, Min: api.MinVersion, Max: api.MaxVersion})
	}
	return m.apis.Lower(versions), nil
}

func intersect(a, b []transport.APIVersion) (shared []transport.APIVersion) {
	for _, api := range a {
		i := slices.IndexFunc(b, func(other transport.APIVersion) bool { return other.Key == api.Key })
		if i < 0 {
			continue
		}
		if api.Min, api.Max = max(api.Min, b[i].Min), min(api.Max, b[i].Max); api.Min <= api.Max {
			shared = append(shared, api)
		}
	}
	return shared
}
