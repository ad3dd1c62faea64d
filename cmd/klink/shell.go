package main

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"github.com/klink/klink/internal/text"
)

// shell is how to write a command that the user can paste.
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

// powerShellSpecial has a meaning between double quotes, which PowerShell also takes in their curly forms.
const powerShellSpecial = "$`\"\u201c\u201d\u201e"

// powerShellWord quotes a word for PowerShell, in characters that are safe to print. A usual path comes out in a form
// that cmd.exe takes too.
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
