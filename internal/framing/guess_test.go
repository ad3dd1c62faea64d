package framing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func TestTheLoginGuessNeedsAPromptCloseAtTheFirstRealRequest(t *testing.T) {
	leaktest.Check(t)
	now := time.Unix(1000, 0)
	send := func(request string) func(*framing.LoginGuess) {
		return func(g *framing.LoginGuess) { g.Sent([]byte(request), now) }
	}
	type steps = []func(*framing.LoginGuess)
	apiVersions, metadata := send("\x00\x12\x00\x03 header"), send("\x00\x03\x00\x01 header")
	reply, dismiss := (*framing.LoginGuess).Received, (*framing.LoginGuess).Dismiss
	for name, c := range map[string]struct {
		steps       steps
		after       time.Duration
		cause, want linkerr.Cause
	}{
		"at once":           {steps{metadata}, 0, linkerr.Closed, linkerr.PeerRequiresSASL},
		"after ApiVersions": {steps{apiVersions, metadata, reply}, 0, linkerr.Closed, linkerr.PeerRequiresSASL},
		"only ApiVersions":  {steps{apiVersions}, 0, linkerr.Closed, linkerr.Closed},
		"answered":          {steps{apiVersions, reply, metadata, reply}, 0, linkerr.Closed, linkerr.Closed},
		"not Kafka":         {steps{send("some other protocol"), metadata}, 0, linkerr.Closed, linkerr.Closed},
		"too short":         {steps{send("\x00"), metadata}, 0, linkerr.Closed, linkerr.Closed},
		"dismissed":         {steps{metadata, dismiss}, 0, linkerr.Closed, linkerr.Closed},
		"much later":        {steps{metadata}, time.Minute, linkerr.Closed, linkerr.Closed},
		"another cause":     {steps{metadata}, 0, linkerr.Idle, linkerr.Idle},
	} {
		var g framing.LoginGuess
		for _, step := range c.steps {
			step(&g)
		}
		got := g.Explain(linkerr.New(c.cause, nil), now.Add(c.after))
		assert.Equal(t, c.want, got.Cause, name)
		assert.NotContains(t, got.Error(), "%!", name)
	}
}
