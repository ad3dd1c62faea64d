package config

import (
	"errors"
	"strings"

	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/properties/jaas"
)

const (
	jaasKey     = "sasl.jaas.config"
	jaasSection = "KafkaClient"
)

// loginModule is the JAAS entry in use. Its name is empty if there is none.
type loginModule struct {
	jaas.Module
	position position
	used     map[string]bool
}

func (m *loginModule) option(name string) string {
	m.used[name] = true
	return m.Options[name]
}

// loginModule returns the JAAS entry in use. It parses the entry at the first call, so that settings without SASL never
// need a JAAS file.
func (l *loader) loginModule() *loginModule {
	l.asked.login = true
	if l.login != nil {
		return l.login
	}
	l.login = &loginModule{position: l.positionOf(l.loginKey), used: map[string]bool{}}
	if text := l.get(l.loginKey); text != "" {
		l.parseInlineModule(text)
	} else if path := l.source.opts.jaasFile; path != "" {
		l.parseModuleFile(path)
	}
	return l.login
}

func (l *loader) parseInlineModule(text string) {
	module, err := jaas.Parse(text)
	if err == nil {
		l.login.Module = module
		return
	}
	if origin := l.entries[l.loginKey].endsInNewline; origin != "" {
		failure := l.errorf(jaasKey, "%s ends in a newline, which is not allowed between quotes", origin)
		failure.Hint = "write the secret without the newline, as printf %s does and echo does not"
		l.fail(failure)
		return
	}
	reason, _ := syntaxReason(err)
	failure := l.errorf(jaasKey, "%s", reason)
	if !strings.Contains(text, ";") && l.login.position.line > 0 {
		failure.Hint = "end the value with a semicolon; if it goes on over several lines, each but the last must end " +
			"in a backslash, with no blank after it"
	}
	l.fail(failure)
}

func (l *loader) parseModuleFile(path string) {
	if err := l.checkLocalSecret(jaasKey, "a value or else the JAAS file"); err != nil {
		l.fail(err)
		return
	}
	data, err := l.readFile(path, properties.MaxSize)
	if err != nil {
		l.fail(position{}.errorf("the JAAS file: %w", err))
		return
	}
	module, err := jaas.ParseFile(string(data), jaasSection)
	if err != nil {
		reason, line := syntaxReason(err)
		l.fail(position{file: path, line: line}.errorf("%s", reason))
		return
	}
	l.login.Module = module
	l.login.position = position{file: path, line: l.login.Line, key: jaasSection}
}

func syntaxReason(err error) (reason string, line int) {
	if syntax, ok := errors.AsType[*properties.Error](err); ok {
		return syntax.Reason, syntax.Line
	}
	return err.Error(), 0
}
