package authenticator_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// apiKey sends a key in one message. It is a function, so that the key can rotate and cannot be printed.
type apiKey func(context.Context) (string, error)

func (apiKey) Name() string { return "API-KEY" }

func (fetch apiKey) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if err := link.CheckPrivate(); err != nil {
		return nil, err
	}
	key, err := fetch(ctx)
	if err != nil {
		return nil, err
	}
	return authenticator.ExchangeFunc(func(context.Context, []byte) ([]byte, bool, error) {
		return []byte(key), true, nil
	}), nil
}

// A mechanism goes in the SASL of a klink.Config. Here it is called by hand, as a link would call it.
func ExampleMechanism() {
	ctx := context.Background()
	mechanism := apiKey(func(context.Context) (string, error) { return "correct horse", nil })

	_, err := mechanism.Start(ctx, authenticator.Link{})
	fmt.Println("refused without TLS:", errors.Is(err, linkerr.Config))

	exchange, err := mechanism.Start(ctx, authenticator.Link{Encrypted: true})
	if err != nil {
		log.Fatal(err)
	}
	response, done, err := exchange.Step(ctx, nil)
	fmt.Println(len(response), done, err)
	// Output:
	// refused without TLS: true
	// 13 true <nil>
}
