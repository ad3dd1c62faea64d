// Package provider replaces ${name:path:key} in values, as Kafka's config providers do.
//
// Text that looks like a reference may be part of a password. So no message repeats a reference unless
// config.providers lists its provider.
package provider

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/properties"
)

const (
	listKey      = "config.providers"
	kafkaPackage = "org.apache.kafka.common.config.provider."

	// maxReferences limits the number of files that are read. Real settings have only a few references.
	maxReferences = 100
)

// reference matches the name, the path if there is one, and the key. A path may start with a Windows drive.
var reference = regexp.MustCompile(`\$\{([^}:]*):(?:((?:[A-Za-z]:[/\\])?[^}:]*):)?([^}]*)\}`)

// unresolved is the reason why a reference is left as written. Kafka does not treat that as a failure.
type unresolved string

func (u unresolved) Error() string { return string(u) }

// ReadFile reads a file of at most limit bytes.
type ReadFile func(path string, limit int) ([]byte, error)

// Set is the providers that some settings declare.
type Set struct {
	setting    func(key string) string
	readFile   ReadFile
	declared   map[string]bool
	off        bool
	references int
}

// NewSet returns the providers that the settings declare. setting returns the value of a key. If off is set, it is an
// error to use a provider.
func NewSet(setting func(key string) string, readFile ReadFile, off bool) *Set {
	s := &Set{setting: setting, readFile: readFile, declared: map[string]bool{}, off: off}
	for name := range strings.SplitSeq(setting(listKey), ",") {
		if name = strings.TrimSpace(name); name != "" {
			s.declared[name] = true
		}
	}
	return s
}

// Expansion is a value with its references replaced.
type Expansion struct {
	Value string
	// Files are the files that the replacements were read from.
	Files []string
	// EndsInNewline names the last file or variable whose text ended in a newline.
	EndsInNewline string
	// Unresolved has the reason for each reference that was left as written.
	Unresolved []string
}

// Expand replaces the references in value. It does not expand references inside a replacement.
func (s *Set) Expand(value string) (Expansion, error) {
	var expansion Expansion
	var result strings.Builder
	copied := 0
	for _, at := range reference.FindAllStringIndex(value, -1) {
		parts := reference.FindStringSubmatch(value[at[0]:at[1]])
		text, file, err := s.resolve(parts[1], parts[2], parts[3])
		if reason, ok := errors.AsType[unresolved](err); ok {
			expansion.Unresolved = append(expansion.Unresolved, string(reason))
			continue
		} else if err != nil {
			return Expansion{}, err
		}
		if file != "" {
			expansion.Files = append(expansion.Files, file)
		}
		if strings.HasSuffix(text, "\n") {
			expansion.EndsInNewline = cmp.Or(file, "the variable "+parts[3])
		}
		result.WriteString(value[copied:at[0]] + text)
		copied = at[1]
		if result.Len()+len(value)-copied > properties.MaxSize {
			return Expansion{}, fmt.Errorf("with its references replaced %w", limited.TooLargeError(properties.MaxSize))
		}
	}
	expansion.Value = result.String() + value[copied:]
	return expansion, nil
}

func (s *Set) resolve(name, path, key string) (text, file string, err error) {
	if !s.declared[name] {
		return "", "", unresolved(listKey + " does not list its provider")
	}
	if s.off {
		return "", "", fmt.Errorf("needs the config provider %s, and this program has turned providers off", name)
	}
	if s.references++; s.references > maxReferences {
		return "", "", fmt.Errorf("the settings have more than %d references to config providers", maxReferences)
	}
	prefix := listKey + "." + name
	switch s.setting(prefix + ".class") {
	case kafkaPackage + "FileConfigProvider":
		text, err = s.fromFile(path, key, s.setting(prefix+".param.allowed.paths"))
		return text, path, err
	case kafkaPackage + "DirectoryConfigProvider":
		text, err = s.fromDirectory(path, key, s.setting(prefix+".param.allowed.paths"))
		return text, filepath.Join(path, key), err
	case kafkaPackage + "EnvVarConfigProvider":
		text, err = fromEnvironment(path, key, s.setting(prefix+".param.allowlist.pattern"))
		return text, "", err
	}
	return "", "", fmt.Errorf("%s.class must be FileConfigProvider, DirectoryConfigProvider "+
		"or EnvVarConfigProvider of the package %s",
		prefix, strings.TrimSuffix(kafkaPackage, "."))
}
