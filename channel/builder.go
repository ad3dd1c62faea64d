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

// Builder returns the layers of one link, bottom first. Each layer wraps the one before it. A Builder is called once
// the socket is connected, and must not block.
type Builder func(socket transport.Socket, link transport.Link) []transport.Layer

// Stack returns a builder that starts from base, which is usually plaintext.New, and adds the wrappers on top in the
// order given. If base or a wrapper is nil, or returns nil, the link fails with the cause [linkerr.Config].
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
				err = fmt.Errorf("wrapper number %d of the stack: %w", below+1, err)
				return append(layers, missingLayer{layers[below], err})
			}
			layers = append(layers, layer)
		}
		return layers
	}
}

// apply calls wrap. It returns an error if wrap is nil, returns nil or panics.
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

// missingLayer replaces a layer that could not be built, and fails the link. Skipping the layer would be unsafe,
// because it may be the one that encrypts.
type missingLayer struct {
	transport.Layer
	err error
}

func (m missingLayer) Prepare(time.Time) (bool, error) {
	return false, linkerr.New(linkerr.Config, m.err).At("", linkerr.StageConfig)
}
