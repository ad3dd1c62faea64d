package jaas

import (
	"fmt"
	"os"
	"strings"

	"github.com/klink/klink/internal/text"
)

// ParseFile reads one section, such as KafkaClient, of a login file as the JDK does. The whole file must be well
// formed:
//
//	{ section "{" {module flag {name=value} ;} "}" ; }
//
// Unlike [Parse], it refuses single quotes, and allows * in an unquoted word.
//
// The section must hold exactly one module. Java would run several modules in order, and klink does not guess whose
// credentials would reach the broker.
//
// Java replaces ${name} in a value with a system property, and fails if there is none. Outside a JVM, only
// ${user.home}, ${/} and ${file.separator} have a meaning. Any other name is an error in the wanted section, and is
// ignored in other sections.
func ParseFile(content, section string) (Module, error) {
	sections, err := newParser(scanner{rest: text.Decode([]byte(content)), loginFile: true}).sections(section)
	if err != nil {
		return Module{}, err
	}
	switch modules := sections[section]; len(modules) {
	case 0:
		reason := fmt.Sprintf("no section %s holds a login module: add %[1]s { … };, in this letter case", section)
		return Module{}, &Error{Line: 1, Reason: reason}
	case 1:
		return modules[0], nil
	default:
		reason := fmt.Sprintf("section %s holds several login modules: keep the one for your mechanism", section)
		return Module{}, &Error{Line: modules[1].Line, Reason: reason}
	}
}

func (p *parser) sections(wanted string) (map[string][]Module, error) {
	sections := map[string][]Module{}
	for p.next.kind != endOfText {
		name := p.next
		if name.kind != symbol {
			p.advance()
		}
		if name.kind == symbol || !p.accept("{") {
			return nil, p.fail("expected a section: put the login module inside one, as in KafkaClient { … };")
		}
		if _, seen := sections[name.text]; seen {
			return nil, &Error{Line: name.line, Reason: "an earlier section has the same name: remove one of them"}
		}
		p.expanding = name.text == wanted
		modules, err := p.sectionBody()
		if err != nil {
			return nil, err
		}
		sections[name.text] = modules
	}
	return sections, nil
}

func (p *parser) sectionBody() ([]Module, error) {
	var modules []Module
	for p.next.kind != endOfText && !p.next.is("}") {
		module, err := p.module()
		if err != nil {
			return nil, err
		}
		modules = append(modules, module)
	}
	if !p.accept("}") || !p.accept(";") {
		return nil, p.failAt(p.last.line, "the section is not closed: end it with a brace and a semicolon, as in };")
	}
	return modules, nil
}

// expand replaces the system properties in value. As in Java, ${{…}} and an unclosed ${ stay as they are.
func expand(value string) (expanded string, ok bool) {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(value, "${")
		closer := "}"
		if strings.HasPrefix(rest, "{") {
			closer = "}}"
		}
		name, after, closed := strings.Cut(rest, closer)
		if !closed {
			return out.String() + value, true
		}
		replacement := "${" + name + closer
		if closer == "}" {
			if replacement, ok = systemProperty(name); !ok {
				return "", false
			}
		}
		out.WriteString(before + replacement)
		value = after
	}
}

func systemProperty(name string) (value string, ok bool) {
	switch name {
	case "/", "file.separator":
		return string(os.PathSeparator), true
	case "user.home":
		home, err := os.UserHomeDir()
		return home, err == nil
	default:
		return "", false
	}
}
