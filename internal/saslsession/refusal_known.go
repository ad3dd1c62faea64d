package saslsession

import (
	"regexp"

	"github.com/klink/klink/linkerr"
)

// knownRefusals come with the error code of wrong credentials, although a new link can succeed.
var knownRefusals = []struct {
	message *regexp.Regexp
	cause   linkerr.Cause
	hint    string
}{
	// Kafka's SaslServerAuthenticator and klink's server both start with these words.
	{regexp.MustCompile(`^Cannot change principals `), linkerr.BadCredentials,
		"the credentials now belong to another principal, and a link keeps its first: connect again. " +
			"On AWS, a new role session name is a new principal: to keep one name, set awsRoleArn"},
	// Amazon MSK puts a request id in brackets before its reason.
	{regexp.MustCompile(`^\[[^\]]*\]: Too many connects`), linkerr.Closed,
		"Amazon MSK limits new IAM links each second: connect again, with a reconnect backoff of 1 s or more"},
	{regexp.MustCompile(`^\[[^\]]*\]: Session too short`), linkerr.BadCredentials,
		"the AWS credentials are about to expire: connect again once their source has new ones"},
}

// knownRefusal returns a retriable error if the server's message is one of knownRefusals, and otherwise nil.
func knownRefusal(message *string, detail error) *linkerr.Error {
	for _, known := range knownRefusals {
		if message != nil && known.message.MatchString(*message) {
			failure := linkerr.New(known.cause, detail)
			failure.Hint, failure.Retriable = known.hint, true
			return failure
		}
	}
	return nil
}
