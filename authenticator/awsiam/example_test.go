package awsiam_test

import (
	"crypto/tls"
	"fmt"
	"log"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/awsiam"
)

func ExampleNew() {
	mechanism, err := awsiam.New(awsiam.Config{RoleARN: "arn:aws:iam::123456789012:role/orders"})
	if err != nil {
		log.Fatal(err)
	}
	cfg := klink.Config{TLS: &tls.Config{}, SASL: mechanism}
	fmt.Println(cfg.Protocol(), cfg.SASL.Name())
	// Output: SASL_SSL AWS_MSK_IAM
}
