// Package channel describes one link: how its stack is built, and how far it has come.
//
// Most users get their stack from a klink.Config, and meet only [State], in what a selector tells of a link.
// Call [Stack] to put layers in an order of your own.
package channel

import (
	"slices"

	"github.com/klink/klink/transport"
)

// Builder makes the stack of one link, bottom first; each layer wraps the one before it. It runs on the
// goroutine that polls, once the socket is connected.
type Builder func(socket transport.Socket, link transport.Link) []transport.Layer

// Stack returns a builder that starts from base, which is usually plaintext.New, and adds each wrapper
// on top in turn.
func Stack(base func(transport.Socket, transport.Link) transport.Layer, wrappers ...transport.Wrapper) Builder {
	wrappers = slices.Clone(wrappers)
	return func(socket transport.Socket, link transport.Link) []transport.Layer {
		layers := make([]transport.Layer, 1, 1+len(wrappers))
		layers[0] = base(socket, link)
		for below, wrap := range wrappers {
			layers = append(layers, wrap(layers[below], link))
		}
		return layers
	}
}
