package authenticatortest

import (
	"bytes"
	"slices"
)

const garbage = "\xff\x00=,%s\x01\r\n garbage \x80"

// damages are the ways to corrupt a message in transit. The argument before is the peer's previous message, or nil.
var damages = []struct {
	words string
	apply func(message, before []byte) []byte
	// mayPass marks damage that can leave the message's meaning intact, so that the login may succeed.
	mayPass bool
}{
	{words: "is emptied", apply: func(_, _ []byte) []byte { return []byte{} }},
	{words: "is cut to one byte", apply: func(m, _ []byte) []byte { return m[:min(len(m), 1)] }},
	{words: "is cut in half", apply: func(m, _ []byte) []byte { return m[:len(m)/2] }},
	{words: "is replaced by garbage", apply: func(_, _ []byte) []byte { return []byte(garbage) }},
	{words: "is replaced by as many zeros", apply: func(m, _ []byte) []byte { return make([]byte, len(m)) }},
	{
		words: "is replaced by 64 KiB of garbage",
		apply: func(_, _ []byte) []byte { return bytes.Repeat([]byte{0xff}, 64<<10) },
	},
	{words: "is replaced by the one before it", apply: func(_, before []byte) []byte { return before }},
	{words: "loses its last byte", mayPass: true, apply: func(m, _ []byte) []byte { return m[:max(len(m)-1, 0)] }},
	{
		words: "has garbage added", mayPass: true,
		apply: func(m, _ []byte) []byte { return slices.Concat(m, []byte(garbage)) },
	},
}

// checkDamage applies each damage to each message. It runs a new login each time, because a replayed login would fail
// on its nonces whatever the damage.
func checkDamage(r *rig) {
	r.Scene("logging in with the right secret")
	good := r.logIn(r.client)
	good.requireSuccess(logsIn)
	for i := range good.messages {
		sender, fromClient := "server", i%2 == 0
		if fromClient {
			sender = "client"
		}
		if fromClient && r.scripted() {
			continue
		}
		for _, damage := range damages {
			r.Scene("the %s's message number %d %s", sender, i/2+1, damage.words)
			l := r.begin(r.ctx, r.client)
			for len(l.messages) <= i && !l.over {
				l.step()
			}
			if l.over {
				continue
			}
			var before []byte
			if i > 0 {
				before = l.messages[i-1]
			}
			sent := l.messages[i]
			l.pending = damage.apply(sent, before)
			harmless := damage.mayPass || len(sent) == 0 || bytes.Equal(l.pending, sent) ||
				!fromClient && r.config.IgnoresChallenges
			if l.finish(); l.err == nil && !harmless {
				r.Failf(badInput, "the login %s", l.outcome())
			}
		}
	}
}
