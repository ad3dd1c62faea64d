// Package yamlfile reads a YAML file as Spring does. Nested keys are joined with dots, and the items of a list are
// joined with commas.
//
// No error quotes a value.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/klink/klink/config/internal/keys"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/text"
)

const (
	// maxDepth is four times the depth of a Spring file. It also stops an alias that contains itself.
	maxDepth = 32
	// maxOutput limits the joined keys and their values, which aliases can make far larger than the file.
	maxOutput = 4 * properties.MaxSize
	// nodeCost is what each node adds toward maxOutput, besides its text, so that empty nodes are limited too.
	nodeCost = 16
)

// Parse returns the entries of all the documents in the file. Only one document may have Kafka's connection settings. A
// merged key comes before the key that replaces it.
func Parse(data []byte) ([]properties.Entry, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text.Decode(data)))
	var f flattener
	hasLinkSettings := false
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return f.entries, nil
		} else if err != nil {
			var line int
			_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &line) // The rest of the message may quote a secret.
			return nil, &properties.Error{Line: line, Reason: "the file looks like YAML, and is not valid: " +
				"check its indentation and quotes"}
		}
		earlier := len(f.entries)
		for _, root := range document.Content {
			if err := f.add("", root.Line, root, 0); err != nil {
				return nil, err
			}
		}
		if i := slices.IndexFunc(f.entries[earlier:], isLinkSetting); i >= 0 {
			if entry := f.entries[earlier+i]; hasLinkSettings {
				return nil, &properties.Error{Line: entry.Line, Reason: entry.Key +
					": an earlier YAML document has such settings too, " +
					"and klink cannot know which profile is active: keep one of them"}
			}
			hasLinkSettings = true
		}
	}
}

func isLinkSetting(entry properties.Entry) bool {
	_, key := keys.Split(entry.Key)
	return key != ""
}

type flattener struct {
	entries []properties.Entry
	size    int
}

func (f *flattener) add(key string, line int, node *yaml.Node, depth int) error {
	if f.size += nodeCost + len(key) + len(node.Value); f.size > maxOutput || depth > maxDepth {
		return &properties.Error{Line: line, Reason: "the YAML is more than 32 levels deep, " +
			"or larger than 4 MiB with its keys joined and its aliases replaced"}
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return f.add(key, line, node.Alias, depth+1)
	case node.Kind == yaml.MappingNode:
		return f.addMapping(key, node, depth+1)
	case node.Kind == yaml.SequenceNode:
		return f.addList(key, line, node, depth+1)
	case node.Tag == "!!null":
		f.entries = append(f.entries, properties.Entry{Key: key, Line: line})
	default:
		f.entries = append(f.entries, properties.Entry{Key: key, Value: node.Value, Line: line})
	}
	return nil
}

// addMapping adds the merged keys (<<) first, so that the mapping's own keys replace them.
func (f *flattener) addMapping(key string, mapping *yaml.Node, depth int) error {
	for _, merging := range []bool{true, false} {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			name, values := mapping.Content[i], mapping.Content[i+1:i+2]
			if (name.Tag == "!!merge") != merging {
				continue
			}
			// A comma in an unquoted password turns the rest of the password into a key, and warnings show keys.
			if mapping.Style&yaml.FlowStyle != 0 && values[0].Tag == "!!null" && values[0].Value == "" {
				return &properties.Error{Line: name.Line, Reason: "a key between braces has no value: " +
					"put quotes around a value that has a comma"}
			}
			inner := key
			if !merging {
				inner = join(key, strings.Trim(name.Value, "[]")) // Spring allows brackets around a key with dots.
			} else if values[0].Kind == yaml.SequenceNode {
				values = values[0].Content
			}
			for j := len(values) - 1; j >= 0; j-- { // Of several merged mappings, the first wins.
				if err := f.add(inner, name.Line, values[j], depth); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addList makes one entry of the items that are plain values. Any other item gets its index as a key.
func (f *flattener) addList(key string, line int, list *yaml.Node, depth int) error {
	var values []string
	for i, item := range list.Content {
		if item.Kind == yaml.AliasNode {
			item = item.Alias
		}
		if item.Kind != yaml.ScalarNode {
			if err := f.add(join(key, strconv.Itoa(i)), item.Line, item, depth); err != nil {
				return err
			}
			continue
		}
		if f.size += nodeCost + len(item.Value); f.size <= maxOutput {
			values = append(values, item.Value)
		}
	}
	return f.add(key, line, &yaml.Node{Kind: yaml.ScalarNode, Value: strings.Join(values, ",")}, depth)
}

func join(key, name string) string {
	if key == "" {
		return name
	}
	return key + "." + name
}
