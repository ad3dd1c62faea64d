package sasl

import "github.com/klink/klink/transport"

// Busy reports whether the layer has started a goroutine whose result it has not taken yet.
func Busy(l transport.Layer) bool { return l.(interface{ busy() bool }).busy() }

func (c *client) busy() bool {
	return c.layer.busy() || c.attempt != nil && c.attempt.fetching.Running()
}

func (l *layer) busy() bool { return l.conv != nil && l.conv.receiving.Running() }
