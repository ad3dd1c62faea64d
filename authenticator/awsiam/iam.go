package awsiam

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/text/redact"
	"github.com/klink/klink/linkerr"
)

const messageVersion = "2020_10_22"

// startIAM begins AWS_MSK_IAM: one JSON message with the presigned query, and one JSON reply.
func startIAM(ctx context.Context, link authenticator.Link, s signer) (authenticator.Exchange, error) {
	query, err := s.presign(ctx, link.Host)
	if err != nil {
		return nil, err
	}
	fields := map[string]string{"version": messageVersion, "host": link.Host, "user-agent": userAgent}
	for name := range query {
		fields[strings.ToLower(name)] = query.Get(name)
	}
	step := func(_ context.Context, challenge []byte) ([]byte, bool, error) {
		if challenge == nil {
			message, err := json.Marshal(fields)
			return message, false, err
		}
		var reply struct {
			Version string `json:"version"`
		}
		if json.Unmarshal(challenge, &reply) != nil || reply.Version != messageVersion {
			return nil, false, linkerr.Errorf(linkerr.Protocol,
				"the reply to an IAM login is not JSON with the version %s", messageVersion)
		}
		return nil, true, nil
	}
	return exchange{step, s.filter(query)}, nil
}

// exchange is an [authenticator.Redactor]. Its fields are functions so that fmt cannot print a secret.
type exchange struct {
	authenticator.ExchangeFunc
	filter redact.Filter
}

func (e exchange) Redact(text string) string { return e.filter(text) }
