package config_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/config"
)

func Example() {
	cfg, err := config.Read(strings.NewReader(`bootstrap.servers=broker-1:9093
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
  username="alice" password="alice-secret";
ssl.trustore.location=truststore.jks
acks=all`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg)
	fmt.Println(cfg.Warnings[0])
	// Output:
	// SASL_SSL with SCRAM-SHA-512 to ["broker-1:9093"]
	// line 6: ssl.trustore.location: is not a known key, and is ignored: the nearest is ssl.truststore.location
}

func ExampleWithMechanism() {
	apiKey := config.WithMechanism("API-KEY", func(s config.Settings) (authenticator.Mechanism, error) {
		key := s.Get("sasl.api.key")
		if key == "" {
			return nil, s.Errorf("sasl.api.key", "is not set")
		}
		return plain.New("token", key), nil
	})
	_, err := config.FromMap(map[string]string{"security.protocol": "SASL_SSL", "sasl.mechanism": "API-KEY"}, apiKey)
	fmt.Println(err)
	// Output: klink: config: sasl.api.key: is not set (correct the settings)
}
