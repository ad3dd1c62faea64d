package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/config/internal/yamlfile"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/text"
)

type parser func(data []byte) ([]properties.Entry, error)

// leadingComments matches the blanks and the comments at the start of a file of any kind.
var leadingComments = regexp.MustCompile(`^(?:\s+|(?:#|!|//).*|/\*(?s:.*?)\*/)*`)

// otherFiles are the kinds of file that people often pass by mistake. Each is recognised by the text after its leading
// comments.
var otherFiles = []struct {
	start        *regexp.Regexp
	kind, advice string
}{
	{regexp.MustCompile(`^(\{|\[\s*[{"])`), "JSON", "write each setting as key=value on a line of its own"},
	{regexp.MustCompile(`^<[?!a-zA-Z]`), "XML", "write each setting as key=value on a line of its own"},
	{regexp.MustCompile(`^"?\w*(Client|Server)"?\s*\{|^\w+\s*\{[^}]*LoginModule`), "a JAAS file",
		"set security.protocol and sasl.mechanism in a file of settings, and name this file in " +
			"KAFKA_OPTS=-Djava.security.auth.login.config=FILE or config.WithJAASFile"},
	{regexp.MustCompile(`^(-----BEGIN |Bag Attributes)`), "a certificate or a key in PEM",
		"set security.protocol=SSL in a file of settings, " +
			"and name this file in ssl.truststore.location or ssl.keystore.location"},
}

var (
	// yamlBlock matches a key without a value that is followed by an indented line. Its groups are the key and the
	// first character of that line.
	yamlBlock = regexp.MustCompile(`(?m)^([\w."'-]+):[ \t]*(?:[#&].*)?\n(?:[ \t]*(?:#.*)?\n)*[ \t]+([^\s#])`)
	// assignment matches key=value at the start of a line, which a YAML file does not have.
	assignment = regexp.MustCompile(`(?m)^[\w.-]+[ \t]*=`)

	variableLine = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+\w+|[A-Z][A-Z0-9]*_\w*)=`)
	// dottedLine matches a line whose key has a dot, which the name of a variable cannot have.
	dottedLine = regexp.MustCompile(`(?m)^[ \t]*[\w-]+\.[\w.-]+[ \t]*[=: \t]`)
)

// hasNestedKeys reports whether content is nested as YAML is. A properties file can look similar, if one of Kafka's
// keys is empty and the next line is indented. That does not count, unless the line is a list item.
func hasNestedKeys(content string) bool {
	return slices.ContainsFunc(yamlBlock.FindAllStringSubmatch(content, -1), func(block []string) bool {
		_, key := keys.Split(block[1])
		return key != block[1] || !strings.Contains(key, ".") || block[2] == "-"
	})
}

// parse reads a file of properties, YAML or environment variables. It detects the format from the content.
func parse(file string, data []byte, opts options) (Dialect, []*entry, error) {
	content := strings.ReplaceAll(text.Decode(data), "\r", "\n")
	start := content[len(leadingComments.FindString(content)):]
	for _, other := range otherFiles {
		if other.start.MatchString(start) {
			failure := position{file: file}.errorf("this is %s, not settings that klink can read", other.kind)
			failure.Hint = other.advice
			return "", nil, failure
		}
	}
	var read parser
	switch {
	case hasNestedKeys(content) && !assignment.MatchString(content):
		read = yamlfile.Parse
	case variableLine.MatchString(content) && !dottedLine.MatchString(content):
		read = properties.ParseVariables
	default:
		return parseProperties(file, data, opts)
	}
	given, err := fileEntries(file, data, read, opts.scope)
	return opts.dialectOf(given), given, err
}
