package franz_test

import (
	"context"
	"fmt"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/franz"
)

// apiKey stands in for a mechanism from franz-go's pkg/sasl.
type apiKey string

func (apiKey) Name() string { return "API-KEY" }

func (k apiKey) Authenticate(context.Context, string) (franz.Session, []byte, error) {
	return k, []byte(k), nil
}

func (apiKey) Challenge([]byte) (bool, []byte, error) { return true, nil, nil }

func ExampleAdapt() {
	config := klink.Config{SASL: franz.Adapt(apiKey("correct horse"))}
	fmt.Println(config.SASL.Name())
	// Output: API-KEY
}
