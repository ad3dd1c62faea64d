package sasl

import (
	"bytes"
	"cmp"
	"io"

	"github.com/klink/klink/internal/buffer"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/saslsession"
)

// reader reads from the layer below. It first returns any bytes that readAhead has buffered.
type reader struct {
	lower     io.Reader
	ahead     buffer.Queue
	first     framing.FirstBytes
	assembler framing.Assembler
}

func (r *reader) Read(p []byte) (int, error) {
	if r.ahead.Len() == 0 {
		return r.lower.Read(p)
	}
	n := copy(p, r.ahead.Bytes())
	r.ahead.Consume(n)
	return n, nil
}

func (r *reader) readAhead() error {
	n, err := r.lower.Read(r.ahead.Space(buffer.ScratchSize - r.ahead.Len()))
	r.ahead.Commit(n)
	return err
}

func (r *reader) holding() bool { return r.ahead.Len() > 0 }

func (*reader) paused() bool { return false }

// next reads exactly one frame, because the bytes after it may belong to the application.
func (r *reader) next() ([]byte, error) {
	scratch := buffer.Get(buffer.ScratchSize)
	defer scratch.Release()
	for {
		n, err := r.Read(scratch.B[:min(r.assembler.Missing(), buffer.ScratchSize)])
		if err := cmp.Or(err, r.first.Check(scratch.B[:n])); err != nil {
			return nil, err
		}
		frame, _, err := r.assembler.Feed(scratch.B[:n], saslsession.MaxFrameSize)
		if err != nil {
			return nil, saslsession.ExplainFrame(err)
		}
		if frame != nil {
			payload := bytes.Clone(frame.B)
			frame.Release()
			return payload, nil
		}
	}
}

func (r *reader) release() {
	r.ahead.Reset()
	r.assembler.Reset()
}
