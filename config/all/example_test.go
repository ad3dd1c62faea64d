package all_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/all"
)

func ExampleOption() {
	for _, login := range []string{
		"sasl.mechanism=AWS_MSK_IAM",
		"sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=file:/run/secrets/token",
		"sasl.mechanism=OAUTHBEARER\n" +
			"sasl.login.callback.handler.class=com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler",
	} {
		cfg, err := config.Read(strings.NewReader("security.protocol=SASL_SSL\n"+login), all.Option())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(cfg.SASL.Name())
	}
	// Output:
	// AWS_MSK_IAM
	// OAUTHBEARER
	// OAUTHBEARER
}
