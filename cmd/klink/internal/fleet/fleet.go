// Package fleet drives the demo's links: it opens many on one selector, and checks that frames come back.
package fleet

import (
	"context"
	"strconv"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/selector"
)

// maxOpening limits the links that are being set up at once. It is below the listen backlog of macOS, which is 128. It
// also keeps each link well within its set-up timeout, however many links are opened in all.
const maxOpening = 100

// Fleet is a set of links to one address. After an error, only Close may be called.
type Fleet struct {
	sel  *selector.Selector
	addr string
	ids  []string
}

// New returns a fleet for the first of config's brokers, with no links yet.
func New(config klink.Config) (*Fleet, error) {
	sel, err := klink.NewSelector(config)
	if err != nil {
		return nil, err
	}
	return &Fleet{sel: sel, addr: config.Brokers[0]}, nil
}

// GrowTo opens links until count of them are ready.
func (f *Fleet) GrowTo(ctx context.Context, count int) error {
	for ready := len(f.ids); ready < count; {
		for len(f.ids) < min(count, ready+maxOpening) {
			id := strconv.Itoa(len(f.ids) + 1)
			if err := f.sel.Connect(id, f.addr); err != nil {
				return err
			}
			f.ids = append(f.ids, id)
		}
		got, err := f.poll(ctx)
		if err != nil {
			return err
		}
		ready += len(got.Ready)
	}
	return nil
}

// poll polls once, and returns an error if any link has ended.
func (f *Fleet) poll(ctx context.Context) (selector.Results, error) {
	got, err := f.sel.Poll(ctx, time.Second)
	if len(got.Disconnected) > 0 {
		return got, got.Disconnected[0].Err
	}
	return got, err
}

// Infos returns the state of each link, in the order that they were opened.
func (f *Fleet) Infos() []selector.Info {
	infos := make([]selector.Info, len(f.ids))
	for i, id := range f.ids {
		infos[i], _ = f.sel.Info(id)
	}
	return infos
}

// Resumed returns how many links resumed a TLS session.
func (f *Fleet) Resumed() (count int) {
	for _, info := range f.Infos() {
		if info.Peer.TLS != nil && info.Peer.TLS.DidResume {
			count++
		}
	}
	return count
}

// Close closes every link.
func (f *Fleet) Close() error { return f.sel.Close() }
