package config_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/config"
)

func TestAwkwardJAASValuesAreReadAsJavaReadsThem(t *testing.T) {
	cfg := read(t, usePlain+jaasLine+"\\\r\n  username=\"$ConnectionString\" \\\r\n  password=\"a b\\\\\",;${x}\";\r\n")
	assert.Equal(t, `$ConnectionString a b",;${x}`, sent(t, cfg))
	assert.Empty(t, cfg.Warnings)
}

func TestMechanismIsChosenByItsKeyAndNotByTheModule(t *testing.T) {
	for _, name := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		assert.Equal(t, name, read(t, usePlain+aliceLogin, override("sasl.mechanisms", name)).SASL.Name())
	}
}

func TestOverridesWinOverJAASOptions(t *testing.T) {
	assert.Equal(t, "alice new", sent(t, read(t, usePlain+aliceLogin, override("sasl.password", "new"))))
	kcat := usePlain + "sasl.username=u\nsasl.password=p"
	assert.Equal(t, "a b", sent(t, read(t, kcat, override("sasl.jaas.config", plainModule+"username=a password=b;"))))
}

func TestJAASFileIsUsedWhereThereIsNoInlineModule(t *testing.T) {
	file := config.WithJAASFile(write(t,
		"Other { x.Y required; };\nKafkaClient {\n"+plainModule+"username=bob password=p;\n};"))
	assert.Equal(t, "bob p", sent(t, read(t, usePlain, file)))
	assert.Equal(t, "alice "+secret, sent(t, read(t, usePlain+aliceLogin, file)))

	path := write(t, "KafkaClient {\n"+plainModule+"username=bob;\n};")
	assert.Contains(t, refusal(t, usePlain, config.WithJAASFile(path)), path+":2: KafkaClient: the option password")
	path = write(t, "KafkaClient {\n"+plainModule+"password="+secret+"@;\n};")
	assert.Contains(t, refusal(t, usePlain, config.WithJAASFile(path)), path+":2: ")
}

func TestLoginThatCannotWorkIsExplained(t *testing.T) {
	const sasl = "security.protocol=SASL_SSL\n"
	for text, want := range map[string]string{
		sasl:                                "GSSAPI is only Java's default",
		sasl + "sasl.mechanism=GSSAPI":      "line 2: sasl.mechanism: GSSAPI needs the option kerberos.Option()",
		sasl + "sasl.mechanism=OAUTHBEARER": "OAUTHBEARER needs the option oauth.Option()",
		usePlain:                            "sasl.jaas.config: is not set",
		usePlain + "sasl.username=u":        "sasl.password: is missing",
		usePlain + "sasl.jaas.config=com.example.Vault required username=u password=p;": "cannot run another class",
		usePlain + jaasLine + `username=u password=p tokenauth="TRUE";`:                 "delegation token",
		usePlain + jaasLine + `username=u password="\\0";`:                              "NUL",
		usePlain + jaasLine + "\\ \n username=u \\\n password=" + secret + ";":          "no blank after it",
		usePlain + jaasLine + ";\nsasl.client.callback.handler.class=x.Y":               "names Java code",
	} {
		assert.Contains(t, refusal(t, text), want)
	}
}

func TestUnknownJAASOptionIsCountedAndNotNamed(t *testing.T) {
	assert.Equal(t, []string{
		"line 3: sasl.jaas.config: the option serviceName is unused by PLAIN",
		"line 3: sasl.jaas.config: PLAIN does not know 1 of its options: " +
			"check their spelling, and the quotes around values",
	}, read(t, usePlain+jaasLine+`username=u serviceName=k password="a"`+secret+`="b";`).Warnings)
}

const custom = "security.protocol=SASL_SSL\nsasl.mechanism=Mine\nsasl.jaas.config=x.Mine required b=two a=one;\n"

func TestWhatABuilderReadsCountsAsUsed(t *testing.T) {
	build := func(s config.Settings) (authenticator.Mechanism, error) {
		assert.Equal(t, config.Java, s.Dialect())
		assert.Equal(t, "x.Mine", s.JAASModule())
		assert.Equal(t, []string{"a", "b"}, s.JAASOptionNames())
		assert.True(t, s.Bool("sasl.mine.on", false))
		assert.Equal(t, time.Second, s.Milliseconds("sasl.login.read.timeout.ms", 0))
		assert.Equal(t, time.Hour, s.Milliseconds("sasl.login.connect.timeout.ms", time.Hour))
		user := s.JAASOption("a")
		password := s.JAASOption("b")
		class := s.Get("sasl.login.class")
		s.Warnf("sasl.login.class", "%s is built in", class)
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", s, s, s), password)
		return plain.New(user, password), nil
	}
	text := custom + "sasl.login.class=x.Y\nsasl.mine.on=TRUE\nsasl.login.read.timeout.ms=1000\n"
	cfg := read(t, text, config.WithMechanism("MINE", build))
	assert.Equal(t, "one two", sent(t, cfg))
	assert.Equal(t, []string{"line 4: sasl.login.class: x.Y is built in"}, cfg.Warnings)
	assert.Contains(t,
		refusal(t, text+"sasl.login.callback.handler.class=x.Z", config.WithMechanism("MINE", build)), "line 7: ")
}

func TestBuildersFailureGivesThePosition(t *testing.T) {
	for want, fail := range map[string]func(config.Settings) error{
		"line 3: sasl.jaas.config: no good": func(s config.Settings) error {
			return s.Errorf("sasl.jaas.config", "no good")
		},
		"line 2: sasl.mechanism: no good": func(config.Settings) error { return errors.New("no good") },
		"returned no mechanism":           func(config.Settings) error { return nil },
		//nolint:unparam // Bool's failure must fail the load, although the builder returns no error.
		"must be true or false": func(s config.Settings) error { s.Bool("sasl.mechanism", false); return nil },
	} {
		option := config.WithMechanism("Mine", func(s config.Settings) (authenticator.Mechanism, error) {
			return nil, fail(s)
		})
		assert.Contains(t, refusal(t, custom, option), want)
	}
}
