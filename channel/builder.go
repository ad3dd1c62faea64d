package channel

import (
	"slices"
	"time"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Builder makes the stack of one link, bottom first; each layer wraps the one before it. It runs once the
// socket is connected, and may not block.
type Builder func(socket transport.Socket, link transport.Link) []transport.Layer

// Stack returns a builder that starts from base, which is usually plaintext.New, and adds each wrapper
// on top in turn. A nil in place of any of them, or of its layer, fails each link with the cause config.
func Stack(base func(transport.Socket, transport.Link) transport.Layer, wrappers ...transport.Wrapper) Builder {
	wrappers = slices.Clone(wrappers)
	return func(socket transport.Socket, link transport.Link) []transport.Layer {
		if base == nil {
			return nil
		}
		layers := append(make([]transport.Layer, 0, 1+len(wrappers)), base(socket, link))
		if layers[0] == nil {
			return nil
		}
		for below, wrap := range wrappers {
			var layer transport.Layer
			if wrap != nil {
				layer = wrap(layers[below], link)
			}
			if layer == nil {
				return append(layers, missing{layers[below], below + 1})
			}
			layers = append(layers, layer)
		}
		return layers
	}
}

// missing fails the link, since the layer that it stands for may be the one that encrypts.
type missing struct {
	transport.Layer
	wrapper int
}

func (m missing) Prepare(time.Time) (bool, error) {
	return false, linkerr.Errorf(linkerr.Config, "wrapper number %d of the stack is nil, or made no layer", m.wrapper).At("", linkerr.StageConfig)
}
