package google

import (
	"context"
	"errors"
	"net/http"
	"os"

	"cloud.google.com/go/compute/metadata"

	"github.com/klink/klink/internal/text/redact"
	"github.com/klink/klink/linkerr"
)

// No error here includes the text of the library's error. That text can quote an endpoint's reply, a helper program's
// output, or a key that was given instead of its path.

const fileVariable = "GOOGLE_APPLICATION_CREDENTIALS"

func noCredentials() error {
	if os.Getenv(fileVariable) != "" {
		return permanent("set it to the path of a key file, which is JSON in UTF-8 without a byte order mark",
			"the file that %s names cannot be read, or has no credentials", fileVariable)
	}
	return permanent("set "+fileVariable+" to a key file, or run `gcloud auth application-default login`",
		"there are no usable application default credentials for Google")
}

func lostFile() error {
	return permanent("run `gcloud auth application-default login`, or restart the program to use the machine's account",
		"the file of Google credentials can no longer be read, and this machine's account is another identity")
}

func noSubject() error {
	return permanent("set "+principalVariable+" to the account's e-mail address, or impersonate a service account",
		"the Google credentials do not name their account")
}

func permanent(hint, format string, args ...any) error {
	failure := linkerr.Errorf(linkerr.CredentialsUnavailable, format, args...)
	failure.Hint, failure.Retriable = hint, false
	return failure
}

// recorder notes how the last request of one fetch ended, since the library turns most errors into text.
type recorder struct {
	// ctx cancels the requests. The library sends some of them without a context.
	ctx context.Context

	host   string
	status int
	err    error
}

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(r.ctx))
	if r.host, r.status, r.err = request.URL.Host, 0, err; err == nil {
		r.status = response.StatusCode
	}
	return response, err
}

// explain says why there is no access token. err is the library's error. It is nil if the library returned an
// incomplete token.
func (r *recorder) explain(err error) error {
	// The library calls the metadata server with its own client, so the recorder does not see those requests.
	if refusal, ok := errors.AsType[*metadata.Error](err); ok {
		r.host, r.status = "the metadata server", refusal.Code
	} else if errors.As(err, new(metadata.NotDefinedError)) {
		return permanent("attach a service account to this machine", "Google's metadata server has no service account")
	}
	const start = "no Google access token: "
	switch cause := redact.NetworkCause(errors.Join(r.err, err)); {
	case cause != nil:
		return linkerr.Errorf(linkerr.CredentialsUnavailable, start+"%w", cause)
	case r.err != nil:
		return linkerr.Errorf(linkerr.CredentialsUnavailable, start+"the request to %s failed", r.host)
	case r.status >= http.StatusInternalServerError, r.status == http.StatusTooManyRequests:
		return linkerr.Errorf(linkerr.CredentialsUnavailable, start+"%s answered with status %d", r.host, r.status)
	case r.status >= http.StatusMultipleChoices:
		return permanent("check that the key or the login is still valid, and this machine's clock",
			start+"%s answered with status %d", r.host, r.status)
	}
	failure := linkerr.Errorf(linkerr.CredentialsUnavailable, start+"a key, a token file or a reply cannot be used")
	failure.Hint = "run `gcloud auth application-default print-access-token` to see Google's own message"
	return failure
}
