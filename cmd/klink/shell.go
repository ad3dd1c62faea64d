package main

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"github.com/klink/klink/internal/text"
)

// shell describes how to write a command that the user can paste into their shell.
type shell struct {
	// window is where to paste it.
	window string
	// scriptSuffix ends the names of Kafka's tools.
	scriptSuffix string
	quote        func(word string) string
}

func localShell() shell {
	if runtime.GOOS == "windows" {
		return shell{"PowerShell window", ".bat", powerShellWord}
	}
	return shell{"terminal", ".sh", posixWord}
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// posixWord quotes a word for a POSIX shell, in characters that are safe to print.
func posixWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if text.Printable(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var octal strings.Builder
	for _, c := range []byte(word) {
		if plainWord.Match([]byte{c}) {
			octal.WriteByte(c)
		} else {
			fmt.Fprintf(&octal, `\%03o`, c)
		}
	}
	return "$'" + octal.String() + "'"
}

// powerShellSpecial has the characters that are special inside double quotes. PowerShell treats curly double
// quotes like straight ones.
const powerShellSpecial = "$`\"\u201c\u201d\u201e"

// powerShellWord quotes a word for PowerShell, in characters that are safe to print. For an ordinary path, the result
// also works in cmd.exe.
func powerShellWord(word string) string {
	var quoted strings.Builder
	for _, c := range word {
		switch {
		case strings.ContainsRune(powerShellSpecial, c):
			quoted.WriteString("`" + string(c))
		case text.Printable(string(c)) != string(c):
			fmt.Fprintf(&quoted, "$([char]::ConvertFromUtf32(%d))", c)
		default:
			quoted.WriteRune(c)
		}
	}
	return `"` + quoted.String() + `"`
}
