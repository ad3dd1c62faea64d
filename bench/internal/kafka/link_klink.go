package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/selector"
)

// timeout limits a wait that should take milliseconds.
const timeout = time.Minute

type selectorLinker struct {
	*selector.Selector
	target Target
}

func newSelectorLinker(t Target) (linker, error) {
	sel, err := klink.NewSelector(t.klink())
	return selectorLinker{sel, t}, err
}

func (l selectorLinker) link() error {
	const id = "broker"
	if err := errors.Join(l.Connect(id, l.target.Addr), l.Send(id, l.target.questionFrame()[lengthSize:])); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	for {
		got, err := l.Poll(ctx, timeout)
		switch {
		case err != nil:
			return err
		case len(got.Disconnected) > 0:
			return got.Disconnected[0].Err
		case len(got.Receives) > 0:
			return errors.Join(checkAnswerPayload(got.Receives[0].Payload), l.CloseLink(id))
		}
	}
}

type dialerLinker struct {
	dialer *klink.Dialer
	target Target
}

func newDialerLinker(t Target) (linker, error) {
	dialer, err := klink.NewDialer(t.klink())
	return dialerLinker{dialer, t}, err
}

func (l dialerLinker) link() error {
	conn, err := l.dialer.Dial("tcp", l.target.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if _, err := conn.Write(l.target.questionFrame()); err != nil {
		return err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	payload, err := io.ReadAll(io.LimitReader(conn, int64(size)))
	if err != nil {
		return err
	}
	return checkAnswerPayload(payload)
}

func (dialerLinker) Close() error { return nil }
