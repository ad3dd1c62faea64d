package oauthbearer

import (
	"context"
	"fmt"
	"strings"

	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/text"
)

// Credential returns an assertion or a refresh token. It is called for each request to the endpoint. It has the same
// timeout and rules for errors as the function given to [From]. White space around the value is removed.
type Credential func(context.Context) (string, error)

// StaticCredential always gives the same value.
func StaticCredential(value string) Credential {
	return func(context.Context) (string, error) { return value, nil }
}

// FileCredential reads a file for each request, so that the file can be rotated.
func FileCredential(path string) Credential {
	return func(context.Context) (string, error) { return readText(path) }
}

// readText does not name the file, since the path may be a secret that was given in the wrong place.
func readText(path string) (string, error) {
	content, err := limited.ReadRegular(path, maxReadSize)
	if err != nil {
		return "", fmt.Errorf("its file cannot be read: %w", limited.WithoutPath(err))
	}
	return text.Decode(content), nil
}

// reader wraps the credential with a timeout and a size limit. noun is the credential's name in errors. An error of the
// credential and an empty value are transient, because a file may be missing or empty while it is replaced.
func (c Credential) reader(noun string) Credential {
	return abandonable(func(ctx context.Context) (string, error) {
		value, err := c(ctx)
		switch value = strings.TrimSpace(value); {
		case err != nil:
			return "", transientError{fmt.Errorf("the %s: %w", noun, err)}
		case value == "":
			return "", transientError{fmt.Errorf("the %s is empty", noun)}
		case len(value) > maxTokenSize:
			return "", fmt.Errorf("the %s is longer than %d KiB", noun, maxTokenSize>>10)
		}
		return value, nil
	})
}
