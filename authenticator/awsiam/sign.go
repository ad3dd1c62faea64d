package awsiam

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/klink/klink/internal/text/redact"
)

const (
	service   = "kafka-cluster"
	userAgent = "klink"
	// emptyBodyHash is the SHA-256 of no bytes.
	emptyBodyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

// regionPattern matches region names such as eu-west-1, ap-southeast-2 and us-gov-east-1.
var regionPattern = regexp.MustCompile(
	`\b(?:[a-z]{2}(?:-gov|-iso[a-z]?)?|eusc-de)-(?:north|south|east|west|central)(?:east|west)?-\d+\b`)

// regionIn returns the region in a broker's host name, or "". It takes the last match, because the cluster's name comes
// first and may also contain a region.
func regionIn(host string) string {
	found := regionPattern.FindAllString(strings.ToLower(host), -1)
	if len(found) == 0 {
		return ""
	}
	return found[len(found)-1]
}

// signer has what a signature needs.
type signer struct {
	credentials aws.Credentials
	region      string
}

// presign returns the query of a signed request to connect to host. It is valid for 15 minutes.
func (s signer) presign(ctx context.Context, host string) (url.Values, error) {
	query := url.Values{"Action": {service + ":Connect"}, "X-Amz-Expires": {"900"}}
	address := &url.URL{Scheme: "https", Host: host, Path: "/", RawQuery: query.Encode()}
	request := &http.Request{Method: http.MethodGet, URL: address, Header: http.Header{}}
	signed, _, err := v4.NewSigner().PresignHTTP(
		ctx, s.credentials, request, emptyBodyHash, service, s.region, time.Now())
	if err != nil {
		return nil, err
	}
	_, signedQuery, _ := strings.Cut(signed, "?")
	return url.ParseQuery(signedQuery)
}

// filter returns a filter that removes the keys and the query's signature from a broker's text.
func (s signer) filter(query url.Values) redact.Filter {
	keys := s.credentials
	secrets := []string{keys.SessionToken, keys.SecretAccessKey, keys.AccessKeyID, query.Get("X-Amz-Signature")}
	return func(text string) string {
		for _, secret := range secrets {
			text = redact.Token(secret)(text)
		}
		return text
	}
}
