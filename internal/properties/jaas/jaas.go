// Package jaas reads Java's login settings. [Parse] reads the value of sasl.jaas.config, and [ParseFile] reads a login
// file.
//
// Time and memory are linear in the input, whose size the caller limits. No error quotes the input. That includes an
// option's name, because after a stray quote the name may be the rest of a password.
package jaas

import (
	"slices"
	"strings"

	"github.com/klink/klink/internal/properties"
)

// Module is one entry: a login module and its options.
type Module struct {
	Name    string            // a Java class
	Flag    string            // required, requisite, sufficient or optional, in lower case
	Options map[string]string // the last value of each
	Line    int               // where the entry starts, counted from 1
}

// Error says why a text cannot be read, and how to fix it.
type Error = properties.Error

// Parse reads the value of sasl.jaas.config as Kafka does. It holds exactly one entry:
//
//	module flag {name=value} ;
func Parse(text string) (Module, error) {
	p := newParser(scanner{rest: text})
	module, err := p.module()
	if err != nil {
		return Module{}, err
	}
	if p.next.kind != endOfText {
		return Module{}, p.fail("text follows the semicolon: " +
			"keep one login module, and put a value that holds a semicolon in double quotes")
	}
	return module, nil
}

type parser struct {
	scanner    scanner
	last, next token
	expanding  bool // whether ${…} in a value names a system property
}

func newParser(s scanner) *parser {
	s.line = 1
	p := &parser{scanner: s, next: token{line: 1}}
	p.advance()
	return p
}

func (p *parser) advance() { p.last, p.next = p.next, p.scanner.scan() }

// accept consumes the given symbol, if it comes next.
func (p *parser) accept(symbol string) bool {
	if !p.next.is(symbol) {
		return false
	}
	p.advance()
	return true
}

// text consumes a word or a string, if one comes next.
func (p *parser) text() (text string, ok bool) {
	if k := p.next.kind; k == word || k == doubleQuoted || k == singleQuoted && !p.scanner.loginFile {
		p.advance()
		return p.last.text, true
	}
	return "", false
}

func (p *parser) module() (Module, error) {
	module := Module{Line: p.next.line, Options: map[string]string{}}
	var ok bool
	if module.Name, ok = p.text(); !ok || module.Name == "" {
		return Module{}, p.fail(`expected a login module, as in ` +
			`org.apache.kafka.common.security.plain.PlainLoginModule required username="…" password="…";`)
	}
	flag, _ := p.text()
	module.Flag = strings.ToLower(flag)
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, module.Flag) {
		return Module{}, p.fail("expected required, requisite, sufficient or optional after the login module: " +
			"add required, and put no quotes around the whole entry")
	}
	for !p.accept(";") {
		if err := p.option(module.Options); err != nil {
			return Module{}, err
		}
	}
	return module, nil
}

func (p *parser) option(options map[string]string) error {
	if p.next.kind == endOfText || p.next.is("}") && p.scanner.loginFile {
		return p.failAt(p.last.line, "the login module's options do not end in a semicolon: add one after the last")
	}
	name, ok := p.text()
	if !ok || !p.accept("=") {
		return p.fail(`expected name="value" or the closing semicolon: ` +
			`separate options with blanks, put each value in straight double quotes, ` +
			`and escape a quote inside it with a backslash`)
	}
	if options[name], ok = p.text(); !ok {
		return p.fail("an option's value is missing, or starts with a digit or a symbol: put it in double quotes")
	}
	if !p.expanding {
		return nil
	}
	if options[name], ok = expand(options[name]); !ok {
		return &Error{Line: p.last.line, Reason: "${…} names a Java system property that is not set here: " +
			"write the value out, or move the module to sasl.jaas.config"}
	}
	return nil
}

func (p *parser) fail(reason string) error {
	if p.next.kind == endOfText {
		return p.failAt(p.last.line, reason)
	}
	return p.failAt(p.next.line, reason)
}

// failAt returns an error for reason. If a common mistake is nearby, it reports that mistake instead, because reason is
// then only a symptom.
func (p *parser) failAt(line int, reason string) error {
	switch {
	case p.last.unclosed:
		return &Error{Line: p.last.line, Reason: "a quote is not closed on its line: " +
			"close it, and escape a quote or a backslash inside a value with a backslash"}
	case p.scanner.slashLine >= p.last.line:
		return &Error{Line: p.scanner.slashLine, Reason: "a slash outside quotes hides the rest of its line: " +
			"put the value in double quotes"}
	case p.next.kind == singleQuoted && p.scanner.loginFile:
		return &Error{Line: p.next.line, Reason: "a login file takes no single quotes: use double quotes"}
	case p.next.is("#"):
		return &Error{Line: p.next.line, Reason: "# starts no comment here: " +
			"use // for a comment, or put the value in double quotes"}
	default:
		return &Error{Line: line, Reason: reason}
	}
}
