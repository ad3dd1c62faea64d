package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/linkerr"
)

var (
	// securityKeys are the keys of a login or a store. They have no use on a PLAINTEXT link.
	securityKeys = slices.Concat(mechanismKeys, trustKeys, keyKeys, chainKeys, []string{
		jaasKey, "sasl.username", "sasl.password", "sasl.kerberos.keytab",
		"sasl.oauthbearer.token.endpoint.url", "ssl.bundle",
	})

	// otherService matches the prefixes of settings that are not for links to brokers.
	otherService = regexp.MustCompile(`(?i)schema.?registry|listeners?[._]|zookeeper`)
	// kafkaClient matches the prefixes of settings for links to brokers. A store under another prefix may belong to a
	// web server.
	kafkaClient = regexp.MustCompile(`(?i)^$|kafka|producer|consumer|admin|connect[._]`)

	// securityText matches a whole entry that asks for security under a key that klink does not know.
	securityText = regexp.MustCompile(`(?i)security.?protocol\W+(ssl|sasl)|` +
		`((secur|protoc)[^=]*|\bvalue)=\W*(ssl|sasl_ssl|sasl_plaintext)\W*$|` +
		`=\W*sasl_(ssl|plaintext)\W*$|LoginModule\s+required`)
	// securitySwitch matches an entry such as ssl=true or KAFKA_TLS_ENABLED=1. Its group is the prefix.
	securitySwitch = regexp.MustCompile(`(?i)^(|.*?[._-])` +
		`(?:(?:use|enable)[._-]?)?(?:ssl|tls|sasl|jaas)(?:[._-]?enabled?)?=\W*(?:true|yes|on|1)\W*$`)
	// securityName matches the names that other clients have for a store or a login, such as ssl_cafile. Its group is
	// the prefix.
	securityName = regexp.MustCompile(`(?i)^(|.*?[._-])` +
		`(?:(?:ssl|tls|sasl|jaas)[._-]?(?:plain[._-]?)?(?:ca|cert|key|trust|user|pass|login|options)|` +
		`(?:trusted|client)[._-]?cert)`)
	secureScheme = regexp.MustCompile(`(?i)(^|[\s,"'])(ssl|sasl_ssl|sasl_plaintext)://`)
)

// maxPrefixLength is far above any real prefix. It limits the work on one name.
const maxPrefixLength = 256

const plaintextAdvice = "for links without security, set " + protocolKey + "=PLAINTEXT"

// checkPlaintext is called if the settings give PLAINTEXT links. If an entry asks for security and security.protocol is
// not set, the load fails. If security.protocol is set to PLAINTEXT, there is at most a warning.
func (l *loader) checkPlaintext() {
	entries := l.entriesOfCluster()
	e := firstAskingForSecurity(entries)
	if e == nil {
		return
	}
	if l.get(protocolKey) == "" {
		l.fail(l.unreadFailure(e, entries))
		return
	}
	prefix, key := keys.Split(e.name())
	if key == protocolKey && e.key != key && prefix != "" && keys.Suggest(e.key) == "" {
		advice := l.source.opts.scope.advise(prefix, nil)
		l.warnAt(e.position, "is not read, and links are PLAINTEXT: to read it, %s", advice)
	}
}

// firstAskingForSecurity returns an entry that asks for security, or nil. It prefers a security.protocol entry, because
// the prefix of that entry is the one that the user should pass.
func firstAskingForSecurity(entries []*entry) *entry {
	plaintext := map[string]bool{}
	for _, e := range entries {
		prefix, key := keys.Split(e.name())
		switch value := strings.Trim(trim(e.value), `"',;`); {
		case key != protocolKey || value == "":
		case strings.EqualFold(value, "PLAINTEXT"):
			plaintext[prefix] = true
		default:
			return e
		}
	}
	for _, e := range entries {
		if prefix, _ := keys.Split(e.name()); !plaintext[prefix] && asksForSecurity(e) {
			return e
		}
	}
	return nil
}

// entriesOfCluster returns the entries that may be meant for the cluster being loaded, even if the prefix does not
// select them. If the prefix has its own brokers, then another prefix with brokers is a different cluster, and its
// entries are left out.
func (l *loader) entriesOfCluster() []*entry {
	entries := slices.Clone(l.ordered)
	hasBrokers := slices.ContainsFunc(l.source.given, func(e *entry) bool {
		return e.priority > 0 && slices.Contains(brokersKeys, e.key)
	})
	cluster := l.source.opts.scope.prefixes()[0]
	for _, e := range l.source.given {
		// An empty protocol may have replaced one that asks for security.
		if e.priority == notSelected || e.key == protocolKey && l.get(protocolKey) == "" {
			entries = append(entries, e)
		}
	}
	if !hasBrokers || cluster == "" {
		return entries
	}
	others := otherClusters(entries, cluster)
	return slices.DeleteFunc(entries, func(e *entry) bool {
		name := keys.Fold(e.name())
		for end := range min(len(name), maxPrefixLength) {
			if e.priority <= 0 && others[name[:end]] {
				return true
			}
		}
		return false
	})
}

// otherClusters returns the prefixes that have brokers, in the form of [keys.Fold]. The value is false for a prefix
// that cluster itself starts with.
func otherClusters(entries []*entry, cluster string) map[string]bool {
	others := map[string]bool{}
	for _, e := range entries {
		if prefix, key := keys.Split(e.name()); e.priority <= 0 && slices.Contains(brokersKeys, key) {
			_, encloses := keys.CutPrefix(cluster, prefix)
			others[keys.Fold(prefix)] = !encloses
		}
	}
	return others
}

// asksForSecurity reports whether an entry looks like a request for TLS or SASL on the links to brokers.
func asksForSecurity(e *entry) bool {
	value := trim(e.value)
	prefix, key := keys.Split(e.name())
	switch {
	case value == "" && key != "" || otherService.MatchString(prefix):
		return false
	case slices.Contains(securityKeys, key):
		isRead := e.key == key && e.priority != notSelected
		return strings.HasPrefix(key, "sasl.") || isRead || kafkaClient.MatchString(prefix)
	case slices.Contains(brokersKeys, key) && secureScheme.MatchString(value),
		strings.HasPrefix(value, "kafka+ssl://"):
		return true
	case key == "ssl.protocol":
		return false
	}
	whole := e.key + "=" + value
	parts := securitySwitch.FindStringSubmatch(whole)
	if parts == nil && key == "" && value != "" && !securityText.MatchString(whole) {
		parts = securityName.FindStringSubmatch(e.name())
	}
	if parts != nil {
		// If a prefix is in use, a name without a prefix may belong to other software, as SSL_CERT_FILE does.
		unrelated := parts[1] == "" && e.priority == notSelected
		return !unrelated && kafkaClient.MatchString(parts[1]) && !otherService.MatchString(parts[1])
	}
	return securityText.MatchString(whole)
}

// unreadFailure says why an entry that asks for security has no effect, and how to fix that.
func (l *loader) unreadFailure(e *entry, all []*entry) *linkerr.Error {
	prefix, key := keys.Split(e.name())
	at, reason := e.position, protocolKey+" is missing or empty"
	advice := "set " + protocolKey + " to SSL, SASL_SSL or SASL_PLAINTEXT"
	switch {
	case key == "":
		at = e.withoutValue()
	case e.key == key && e.priority != notSelected:
	case prefix != "" && !e.override:
		reason, advice = "it is not read without its prefix", l.source.opts.scope.advise(prefix, all)
	case e.priority == notSelected:
		reason, advice = "it lacks the prefix", "put "+l.source.opts.scope.prefix+" before it"
	default:
		reason = "it is not read in this spelling"
		advice = "write it as " + key + ", and other keys likewise: in lower case, with dots and no quotes"
	}
	failure := at.errorf("asks for security, but %s, so links would be PLAINTEXT", reason)
	failure.Hint = advice + "; " + plaintextAdvice
	return failure
}
