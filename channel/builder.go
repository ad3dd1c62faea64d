package channel

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klink/klink/internal/offload"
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
			layer, err := apply(wrap, layers[below], link)
			if err != nil {
				return append(layers, missing{layers[below], fmt.Errorf("wrapper number %d of the stack: %w", below+1, err)})
			}
			layers = append(layers, layer)
		}
		return layers
	}
}

func apply(wrap transport.Wrapper, lower transport.Layer, link transport.Link) (layer transport.Layer, err error) {
	defer offload.Recover("a layer", &err)
	if wrap != nil {
		layer = wrap(lower, link)
	}
	if layer == nil {
		err = errors.New("it is nil, or made no layer")
	}
	return layer, err
}

// missing fails the link, since the layer that it stands for may be the one that encrypts.
type missing struct {
	transport.Layer
	err error
}

func (m missing) Prepare(time.Time) (bool, error) {
	return false, linkerr.New(linkerr.Config, m.err).At("", linkerr.StageConfig)
}
