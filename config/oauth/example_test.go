package oauth_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
)

func Example() {
	cfg, err := config.Read(strings.NewReader(`
security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.oauthbearer.method=oidc
sasl.oauthbearer.token.endpoint.url=https://login.example.com/token
sasl.oauthbearer.client.id=orders
sasl.oauthbearer.client.secret=secret
`), oauth.Option())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Protocol(), cfg.SASL.Name())
	// Output: SASL_SSL OAUTHBEARER
}
