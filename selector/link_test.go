package selector_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/selector"
)

// The selector remembers the link that it found last.
func TestAnIDNeverLeadsToALinkThatHasEnded(t *testing.T) {
	leaktest.Check(t)
	r := onOnePoller(t).rig(selector.Options{})
	for name, end := range map[string]func(id string){
		"closed":  func(id string) { require.NoError(t, r.CloseLink(id)) },
		"flushed": func(id string) { require.NoError(t, r.CloseAfterFlush(id)) },
	} {
		r.rawPeer(name)
		end(name)
		assert.ErrorIs(t, r.Send(name, nil), selector.ErrUnknownID, name)
	}

	require.NoError(t, r.rawPeer("lost").Close())
	require.NoError(t, r.Unmute("lost"))
	r.awaitEnd("lost")
	require.ErrorIs(t, r.Send("lost", nil), selector.ErrUnknownID)

	delete(r.histories, "lost")
	r.rawPeer("lost")
	r.send("lost", "to the new link")
	assert.Equal(t, []string{"to the new link"}, r.awaitSent("lost", 1))
}
