package kerberos_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/kerberos"
)

// With kerberos.Option(), the machine's own krb5.conf is read.
func Example() {
	cfg, err := config.Read(strings.NewReader(`
security.protocol=SASL_SSL
sasl.mechanism=GSSAPI
sasl.kerberos.service.name=kafka
sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required \
  useTicketCache=true ticketCache="/run/orders/krb5cc";
`), kerberos.OptionWithKrb5Conf("testdata/krb5.conf"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Protocol(), cfg.SASL.Name())
	// Output: SASL_SSL GSSAPI
}
