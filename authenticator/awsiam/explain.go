package awsiam

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/klink/klink/internal/text/redact"
	"github.com/klink/klink/linkerr"
)

// errorCodePattern matches error codes such as AccessDenied and IDPRejectedClaim. It does not match a key or a token.
var errorCodePattern = regexp.MustCompile(`^(?:IDP)?(?:[A-Z][a-z]+){1,6}$`)

// explain describes an error of the SDK by the types in it. It shows none of the error's text, which can quote the
// output of a credential process, a line of a shared file, or a reply that repeats a token.
func explain(err error) *linkerr.Error {
	if own, ok := errors.AsType[*linkerr.Error](err); ok && own != nil && own.Err != nil {
		return own // It is from Config.Credentials.
	}
	failure := linkerr.Errorf(linkerr.CredentialsUnavailable, "no AWS credentials: %s", reason(err))
	failure.Hint = "run `aws sts get-caller-identity` with the same environment and profile, to see AWS's own message"
	if operation := innermostOperation(err); operation != nil && operation.OperationName == "AssumeRole" {
		failure.Hint = "check the role's ARN, its trust policy and the external id, and that STS can be reached"
	}
	// Only AccessDenied is final. Other refusals may be temporary: for example, an expired web identity token is
	// replaced when its file is rewritten.
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorCode() == "AccessDenied" {
		failure.Retriable = false
	}
	return failure
}

func reason(err error) string {
	switch {
	case has[sdkconfig.SharedConfigAssumeRoleError](err):
		return "the source_profile of a role does not exist, or has no credentials"
	case has[sdkconfig.SharedConfigProfileNotExistError](err):
		return "the profile does not exist"
	case has[sdkconfig.AssumeRoleTokenProviderNotSetError](err):
		return "the profile's role needs an MFA code, and klink asks for none"
	case has[*processcreds.ProviderError](err):
		return "the profile's credential_process failed, or did not print credentials"
	case has[*ssocreds.InvalidTokenError](err):
		return "the SSO session has ended: run `aws sso login`"
	case strings.Contains(err.Error(), "failed to retrieve jwt"): // The SDK has no type for this.
		return "the web identity token file cannot be read"
	}
	switch operation := innermostOperation(err); {
	case operation == nil && redact.NetworkCause(err) != nil:
		return "the request for them " + outcome(err)
	case operation == nil:
		return "the SDK's error is not shown, since it could quote a secret"
	case operation.ServiceID == imds.ServiceID:
		return "the environment and the shared files have none, and the request for the instance's role " + outcome(err)
	default:
		return operation.ServiceID + " " + operation.OperationName + " " + outcome(err)
	}
}

// outcome says how a request ended.
func outcome(err error) string {
	if cause := redact.NetworkCause(err); cause != nil {
		return "failed: " + cause.Error()
	}
	text := "failed"
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.HTTPStatusCode() != 0 {
		text += fmt.Sprintf(" with status %d", reply.HTTPStatusCode())
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && errorCodePattern.MatchString(refusal.ErrorCode()) {
		text += ": " + refusal.ErrorCode()
	}
	return text
}

// innermostOperation returns the request that failed first, or nil. Errors are nested when AssumeRole fails because the
// request for the credentials that sign it has failed.
func innermostOperation(err error) (innermost *smithy.OperationError) {
	for {
		operation, ok := errors.AsType[*smithy.OperationError](err)
		if !ok {
			return innermost
		}
		innermost, err = operation, operation.Err
	}
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
