package aws_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/aws"
)

func ExampleOption() {
	cfg, err := config.Read(strings.NewReader(`
security.protocol=SASL_SSL
sasl.mechanism=AWS_MSK_IAM
sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required awsProfileName="orders";
sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler
`), aws.Option())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Protocol(), cfg.SASL.Name())
	// Output: SASL_SSL AWS_MSK_IAM
}
