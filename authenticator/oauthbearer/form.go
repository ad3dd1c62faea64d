package oauthbearer

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// javaEscapes turns the output of url.QueryEscape into that of Java's URLEncoder.
var javaEscapes = strings.NewReplacer("%2A", "*", "~", "%7E")

func escape(text string) string { return javaEscapes.Replace(url.QueryEscape(text)) }

// form is what a grant sends. Its fields keep their order, so that a request has the same bytes as Kafka's.
type form struct {
	fields  []formField
	header  http.Header
	secrets []string
}

// formField has a value that is already encoded.
type formField struct{ name, value string }

func newForm(grantType string) *form {
	f := &form{}
	f.set("grant_type", grantType)
	return f
}

// set adds a field, or replaces the one of that name. An empty value changes nothing.
func (f *form) set(name, value string) { f.setEncoded(name, escape(value)) }

func (f *form) setEncoded(name, value string) {
	switch i := slices.IndexFunc(f.fields, func(field formField) bool { return field.name == name }); {
	case value == "":
	case i >= 0:
		f.fields[i].value = value
	default:
		f.fields = append(f.fields, formField{name, value})
	}
}

func (f *form) setSecret(name, value string) {
	f.set(name, value)
	f.secrets = append(f.secrets, value, escape(value))
}

// setClient authenticates the client with HTTP Basic (RFC 6749, section 2.3.1).
func (f *form) setClient(clientID, secret string, unescaped bool) {
	sent := secret
	if !unescaped {
		clientID, sent = escape(clientID), escape(secret)
	}
	basic := base64.StdEncoding.EncodeToString([]byte(clientID + ":" + sent))
	f.header = http.Header{"Authorization": {"Basic " + basic}}
	f.secrets = append(f.secrets, basic, secret, sent)
}

func (f *form) request(parameters map[string]string) tokenRequest {
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		f.set(name, parameters[name])
	}
	pairs := make([]string, len(f.fields))
	for i, field := range f.fields {
		pairs[i] = escape(field.name) + "=" + field.value
	}
	return tokenRequest{form: strings.Join(pairs, "&"), header: f.header, secrets: f.secrets}
}
