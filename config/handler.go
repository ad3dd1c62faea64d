package config

import (
	"errors"
	"maps"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

const (
	loginHandlerKey  = "sasl.login.callback.handler.class"
	clientHandlerKey = "sasl.client.callback.handler.class"
)

// handlerKeys are in order of precedence.
var handlerKeys = []string{loginHandlerKey, clientHandlerKey}

// optionForHandler names the option that replaces each cloud's handler, by [classKey]. Kafka's and Strimzi's
// handlers need no entry, since the error for OAUTHBEARER names their option.
var optionForHandler = map[string]string{
	classKey("software.amazon.msk.auth.iam.IAMClientCallbackHandler"):           awsOption,
	classKey("software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"): awsOption,
	classKey("com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler"):      googleOption,
}

func classKey(class string) string { return strings.ToLower(class) }

// WithHandler replaces a Java callback handler. If sasl.login.callback.handler.class or
// sasl.client.callback.handler.class is class, in any letter case, then build makes the mechanism.
//
// The handler's builder wins over the mechanism's builder, whatever the order of the options. It is an error if
// sasl.mechanism does not name the mechanism that build returns. In all other respects, build works as in
// [WithMechanism].
func WithHandler(class string, build func(Settings) (authenticator.Mechanism, error)) Option {
	return func(o *options) {
		o.handlers[classKey(class)] = func(l *loader) (authenticator.Mechanism, error) {
			if build == nil {
				return nil, errors.New("WithHandler was given no builder")
			}
			return build(Settings{l})
		}
	}
}

// Bundle combines several options into one. Its mechanisms and handlers are only defaults. If an option outside the
// bundle has the same mechanism or handler, that option wins, whether it comes before or after the bundle. The built-in
// PLAIN and SCRAM also win over a bundle, and an earlier bundle wins over a later one.
func Bundle(bundled ...Option) Option {
	return func(o *options) {
		mechanisms, handlers := maps.Clone(o.mechanisms), maps.Clone(o.handlers)
		for _, apply := range bundled {
			if apply != nil {
				apply(o)
			}
		}
		maps.Copy(o.mechanisms, mechanisms)
		maps.Copy(o.handlers, handlers)
	}
}

// classAt returns the class that a key names. It does not mark the key as used, so that a class which no builder
// handles is still refused.
func (l *loader) classAt(key string) string {
	expansion, _ := l.providers.Expand(l.peek(key)) // A later l.get of the key reports the error.
	return classKey(trim(expansion.Value))
}

// handler returns the builder for the callback handler of the settings, and the key that names it. The builder is
// nil if no option has replaced that handler.
func (l *loader) handler() (build builder, key string) {
	for _, key := range handlerKeys {
		class := l.classAt(key)
		if build = l.source.opts.handlers[class]; build == nil || class == "" {
			continue
		}
		// Mark each key with this class as used. AWS's documentation puts the same class in both keys.
		for _, other := range handlerKeys {
			if l.classAt(other) == class {
				l.get(other)
			}
		}
		return build, key
	}
	return nil, ""
}

// missingHandler returns an error that names the option to add, if key has a cloud's handler and no option has
// replaced it. Otherwise it returns nil.
func (l *loader) missingHandler(key string) *linkerr.Error {
	class := l.classAt(key)
	if optionForHandler[class] == "" || l.source.opts.handlers[class] != nil {
		return nil
	}
	return l.needsOption(key, "this handler", optionForHandler[class])
}

// explainHandler replaces a failure that blames a cloud's handler with one that names the option to add.
func (l *loader) explainHandler(failure *linkerr.Error) *linkerr.Error {
	for _, key := range handlerKeys {
		blamed := failure.Err != nil && strings.HasPrefix(failure.Err.Error(), l.positionOf(key).String()+": ")
		if missing := l.missingHandler(key); blamed && missing != nil {
			return missing
		}
	}
	return failure
}
