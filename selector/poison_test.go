//go:build race

package selector_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector"
)

func TestAPayloadKeptWithoutRetainIsPoisoned(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		write(t, r.rawPeer("a"), framed("stale"))
		payload := r.poll(testTimeout).Receives[0].Payload
		r.poll(0)
		assert.Equal(t, bytes.Repeat([]byte{0xDB}, len("stale")), payload)
	})
}
