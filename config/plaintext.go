package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/linkerr"
)

var (
	// securityKeys give a login or a store, which have no use on a PLAINTEXT link.
	securityKeys = slices.Concat(mechanismKeys, trustKeys, keyKeys, chainKeys, []string{
		jaasKey, "sasl.username", "sasl.password", "sasl.kerberos.keytab", "sasl.oauthbearer.token.endpoint.url", "ssl.bundle",
	})

	// otherService matches the prefixes of settings that are not for links to brokers.
	otherService = regexp.MustCompile(`(?i)schema.?registry|listeners?[._]|zookeeper`)
	// kafkaClient matches the prefixes under which a store is for links to brokers. Under others it may be a web server's.
	kafkaClient = regexp.MustCompile(`(?i)^$|kafka|producer|consumer|admin|connect[._]`)

	// securityText matches a whole entry that asks for security under a key that klink does not know.
	securityText = regexp.MustCompile(`(?i)security.?protocol\W+(ssl|sasl)|((secur|protoc)[^=]*|\bvalue)=\W*(ssl|sasl_ssl|sasl_plaintext)\W*$|` +
		`=\W*sasl_(ssl|plaintext)\W*$|LoginModule\s+required`)
	// securitySwitch matches the likes of ssl=true and KAFKA_TLS_ENABLED=1. Its group is the prefix.
	securitySwitch = regexp.MustCompile(`(?i)^(|.*?[._-])(?:(?:use|enable)[._-]?)?(?:ssl|tls|sasl|jaas)(?:[._-]?enabled?)?=\W*(?:true|yes|on|1)\W*$`)
	// securityName matches the names that other clients have for a store or a login, such as ssl_cafile. Its group is the prefix.
	securityName = regexp.MustCompile(`(?i)^(|.*?[._-])(?:(?:ssl|tls|sasl|jaas)[._-]?(?:plain[._-]?)?(?:ca|cert|key|trust|user|pass|login|options)|` +
		`(?:trusted|client)[._-]?cert)`)
	secureScheme = regexp.MustCompile(`(?i)(^|[\s,"'])(ssl|sasl_ssl|sasl_plaintext)://`)
)

// longestPrefix limits the work on one name.
const longestPrefix = 256

const plaintextAdvice = "for links without security, set " + protocolKey + "=PLAINTEXT"

// checkPlaintext is for settings that give PLAINTEXT links. Unless they name that protocol, it fails if any entry
// asks for security.
func (l *loader) checkPlaintext() {
	entries := l.entriesOfCluster()
	e := firstAskingForSecurity(entries)
	if e == nil {
		return
	}
	if l.get(protocolKey) == "" {
		l.fail(l.unreadFailure(e, entries))
	} else if prefix, key := keys.Split(e.name()); key == protocolKey && e.key != key && prefix != "" && keys.Meant(e.key) == "" {
		l.warnAt(e.place, "is not read, and links are PLAINTEXT: to read it, %s", l.source.chosen.scope.advise(prefix, nil))
	}
}

// firstAskingForSecurity prefers a protocol to other keys, since its prefix is the one to pass. It may return nil.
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

// entriesOfCluster returns the entries that may be meant for the links of these settings. If the prefix has brokers
// of its own, keys under another prefix that has brokers too are for another cluster.
func (l *loader) entriesOfCluster() []*entry {
	entries := slices.Clone(l.ordered)
	hasBrokers := slices.ContainsFunc(l.source.given, func(e *entry) bool { return e.level > 0 && slices.Contains(brokersKeys, e.key) })
	cluster := l.source.chosen.scope.prefixes()[0]
	for _, e := range l.source.given {
		// An empty protocol may have replaced one that asks for security.
		if e.level == notSelected || e.key == protocolKey && l.get(protocolKey) == "" {
			entries = append(entries, e)
		}
	}
	if !hasBrokers || cluster == "" {
		return entries
	}
	others := otherClusters(entries, cluster)
	return slices.DeleteFunc(entries, func(e *entry) bool {
		name := keys.Fold(e.name())
		for end := range min(len(name), longestPrefix) {
			if e.level <= 0 && others[name[:end]] {
				return true
			}
		}
		return false
	})
}

// otherClusters returns the prefixes that have brokers and do not enclose cluster, folded.
func otherClusters(entries []*entry, cluster string) map[string]bool {
	others := map[string]bool{}
	for _, e := range entries {
		if prefix, key := keys.Split(e.name()); e.level <= 0 && slices.Contains(brokersKeys, key) {
			_, encloses := keys.CutPrefix(cluster, prefix)
			others[keys.Fold(prefix)] = !encloses
		}
	}
	return others
}

func asksForSecurity(e *entry) bool {
	value := trim(e.value)
	prefix, key := keys.Split(e.name())
	switch {
	case value == "" && key != "" || otherService.MatchString(prefix):
		return false
	case slices.Contains(securityKeys, key):
		return strings.HasPrefix(key, "sasl.") || e.key == key && e.level != notSelected || kafkaClient.MatchString(prefix)
	case slices.Contains(brokersKeys, key) && secureScheme.MatchString(value), strings.HasPrefix(value, "kafka+ssl://"):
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
		// Where a prefix is in use, a name without any may belong to anything, as SSL_CERT_FILE does.
		unrelated := parts[1] == "" && e.level == notSelected
		return !unrelated && kafkaClient.MatchString(parts[1]) && !otherService.MatchString(parts[1])
	}
	return securityText.MatchString(whole)
}

// unreadFailure says why an entry that asks for security has no effect, and how to give it one.
func (l *loader) unreadFailure(e *entry, all []*entry) *linkerr.Error {
	prefix, key := keys.Split(e.name())
	at, reason := e.place, protocolKey+" is missing or empty"
	advice := "set " + protocolKey + " to SSL, SASL_SSL or SASL_PLAINTEXT"
	switch {
	case key == "":
		at = e.withoutValue()
	case e.key == key && e.level != notSelected:
	case prefix != "" && !e.override:
		reason, advice = "it is not read without its prefix", l.source.chosen.scope.advise(prefix, all)
	case e.level == notSelected:
		reason, advice = "it lacks the prefix", "put "+l.source.chosen.scope.prefix+" before it"
	default:
		reason, advice = "it is not read in this spelling", "write it as "+key+", and other keys likewise: in lower case, with dots and no quotes"
	}
	failure := at.errorf("asks for security, but %s, so links would be PLAINTEXT", reason)
	failure.Hint = advice + "; " + plaintextAdvice
	return failure
}
