package sasl

import "github.com/klink/klink/transport"

// Thinking reports whether a goroutine of the layer's has a result still to be taken.
func Thinking(l transport.Layer) bool { return l.(interface{ thinking() bool }).thinking() }

func (c *client) thinking() bool {
	return c.layer.thinking() || c.attempt != nil && c.attempt.fetching.Running()
}

func (l *layer) thinking() bool { return l.talk != nil && l.talk.thinking.Running() }
