//go:build unix

package integration

import (
	"math/rand/v2"
	"strings"
)

// generator makes texts that are close to well formed, since random bytes would only ever be refused.
type generator struct{ *rand.Rand }

func (g generator) one(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) upTo(n int, part func() string) string {
	var text strings.Builder
	for range g.IntN(n + 1) {
		text.WriteString(part())
	}
	return text.String()
}

func (g generator) some(n int, choices ...string) string {
	return g.upTo(n, func() string { return g.one(choices...) })
}

// mostly returns usual, but now and then one of the others.
func (g generator) mostly(usual string, others ...string) string {
	if g.IntN(25) > 0 {
		return usual
	}
	return g.one(others...)
}

func (g generator) lineEnd() string { return g.one("\n", "\r\n", "\r") }

func (g generator) properties() string {
	return g.upTo(40, func() string {
		return g.mostly(
			g.one("key", "a", "u", "0", " ", " ", "\t", "\f", "\v", "=", "=", ":", "#", "!", `"`, "${x}", "é", "鍵",
				"\u0085", "\u00a0",
				`\`, `\\`, `\t`, `\n`, `\r`, `\f`, `\b`, `\ `, `\=`, `\u00e9`,
				`\u003D`, `\uD83D\udd11`, `\`+g.lineEnd(), g.lineEnd(), g.lineEnd()),
			`\u12`, `\u+123`, `\u1_23`, `\uu0041`, `x\ud83dx`, `y\udd11`,
			"\\u00\\\r\n  41", "\xe9", "z\xff", "zz\x00", "\xed\xa0\x80")
	})
}

func (g generator) gap() string {
	return g.mostly(g.one(" ", " ", "\t", "  ", g.lineEnd(), " /* ; \"\r\n**/ ", " // ;"+g.lineEnd()),
		"", "\x01", "\u00a0", "\u0085", "/", "/\n", " /x\n", "/*/", "/**/", "#", ",")
}

func (g generator) jaasValue() string {
	if g.IntN(4) == 0 {
		return g.mostly(g.one("true", "$ConnectionString", "_a-1.b", "é鍵🔑"), "", "123", "1a",
			"-a", "-1", ".a", "a@b", "a*", "*", "/etc/a", "a:b", "“a”")
	}
	quote := g.mostly(`"`, `'`)
	return quote + g.upTo(6, func() string {
		return g.mostly(
			g.one("a", "7", " ", ";", ",", "=", "'", "/*", "//", "é", "🔑", "$", "}", `\\`, `\"`, `\a\b\f\n\r\t\v`,
				`\u0041`, `\é`, `\0`, `\12`, `\377`, `\400`, `\8`),
			`"`, `\`, "\n", "\\\n", "\\\r\n", "${x}", "${", "${}", "${{x}}", "${/}", "${file.separator}")
	}) + g.mostly(quote, "", "\n")
}

func (g generator) module() string {
	option := func() string {
		name := g.mostly(g.one("username", "password", "extension_logicalCluster", `"a key"`), "", "1",
			"'key'", "@", `""`)
		return g.gap() + name + g.some(1, " ") + g.mostly("=", "", "==", ":") + g.some(1, " ") + g.jaasValue()
	}
	return g.mostly("org.example.Login$Module", "", "1", `"a.Module"`, `'a.Module'`, `""`, "*") + g.gap() +
		g.mostly(g.one("required", "Requisite", "SUFFICIENT", "optional"), "", "needed", `"required"`, "'optional'") +
		g.upTo(3, option) + g.some(1, g.gap()) + g.mostly(";", "", ";;")
}

func (g generator) jaasConfig() string {
	return g.some(1, g.gap()) + g.module() + g.mostly(g.some(1, g.gap()), g.module(), "x", "/* open")
}

func (g generator) jaasInProperties() string {
	value := g.mostly(strings.ReplaceAll(g.jaasConfig(), `\`, `\\`), g.jaasConfig())
	continued := strings.NewReplacer("\r\n", " \\\r\n    ", "\n", " \\\n\t", "\r", `\r`).Replace(value)
	return "# login\\" + g.lineEnd() + "sasl.jaas.config" + g.one("=", " = ", ":", " ") +
		continued + g.some(1, g.lineEnd())
}

func (g generator) loginFile() string {
	section := func(name, body string) string {
		return name + g.gap() + g.mostly("{", "") + g.some(1, g.gap()) + body + g.some(1, g.gap()) +
			g.mostly("};", "}", "", "} ;") + g.lineEnd()
	}
	other := func() string {
		return section(g.one("KafkaServer", "Client", "*"), g.some(2, "a.Module required b=c;"))
	}
	name := g.mostly("KafkaClient", `"KafkaClient"`, "'KafkaClient'", "kafkaclient", "")
	return g.upTo(1, other) + section(name, g.mostly(g.module(), "", g.module()+g.module())) +
		g.mostly("", other(), section("KafkaClient", ""))
}
