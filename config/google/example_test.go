package google_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/google"
)

func ExampleOption() {
	cfg, err := config.Read(strings.NewReader(`
security.protocol=SASL_SSL
sasl.mechanism=OAUTHBEARER
sasl.login.callback.handler.class=com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
`), google.Option())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Protocol(), cfg.SASL.Name())
	// Output: SASL_SSL OAUTHBEARER
}
