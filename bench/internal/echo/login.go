package echo

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/bench/internal/workload"
)

// The one account of the SASL_SSL ports.
const (
	User     = "bench"
	Password = "bench-secret"
)

// answerLogin is a broker's half of a PLAIN login. With a lifetime of zero, Kafka's default, the session has no end.
func answerLogin(conn io.ReadWriter, lifetime time.Duration) error {
	// Neither version has tagged fields, which keeps the headers simple.
	versions := &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: kmsg.SASLHandshake.Int16(), MaxVersion: 1},
		{ApiKey: kmsg.SASLAuthenticate.Int16(), MaxVersion: 1},
	}}
	if _, err := answer(conn, versions); err != nil {
		return err
	}
	if _, err := answer(conn, &kmsg.SASLHandshakeResponse{SupportedMechanisms: []string{"PLAIN"}}); err != nil {
		return err
	}
	body, err := answer(conn, &kmsg.SASLAuthenticateResponse{SessionLifetimeMillis: lifetime.Milliseconds()})
	if err == nil && string(body.Bytes()) != "\x00"+User+"\x00"+Password {
		return errors.New("wrong user or password") // The link closes before any echo.
	}
	return err
}

// answer reads the request that response belongs to, replies, and returns the request's body.
func answer(conn io.ReadWriter, response kmsg.Response) (*kbin.Reader, error) {
	frame, err := workload.ReadFrame(conn, nil)
	if err != nil {
		return nil, err
	}
	request := &kbin.Reader{Src: frame[workload.HeaderSize:]}
	key, version, correlationID := request.Int16(), request.Int16(), request.Int32()
	request.NullableString() // the client id
	if !request.Ok() || key != response.Key() {
		return nil, fmt.Errorf("the login needs %s next", kmsg.NameForKey(response.Key()))
	}
	response.SetVersion(version)
	reply := response.AppendTo(kbin.AppendInt32(make([]byte, workload.HeaderSize), correlationID))
	binary.BigEndian.PutUint32(reply, uint32(len(reply)-workload.HeaderSize))
	_, err = conn.Write(reply)
	return request, err
}
