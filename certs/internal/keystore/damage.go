package keystore

import (
	"bytes"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/klink/klink/certs/internal/keystore/pbe"
	"github.com/klink/klink/internal/text"
)

// maxBase64Layers allows for a value that was encoded by hand, and again by a tool.
const maxBase64Layers = 3

// recodedOpening matches the start of a DER or JKS file that was saved as text, which replaced its bytes above 127.
var recodedOpening = regexp.MustCompile(`^(0[?[:^ascii:]](?s:.{0,8})[\x00-\x06]|[?[:^ascii:]]{1,4}\x00\x00\x00)`)

// otherFiles are the files that a download or a checkout may leave instead of a store. Each is recognised by its first
// bytes, in lower case.
var otherFiles = []struct{ opening, explanation string }{
	{"version https://git-lfs", "it is a Git LFS pointer: fetch the store with `git lfs pull`"},
	{"<!doctype html", "it is an HTML page: download the store itself"},
	{"<html", "it is an HTML page: download the store itself"},
	{"pk\x03\x04", "it is a ZIP archive: unpack it"},
	{"$ansible_vault", "it is encrypted by Ansible Vault: decrypt it"},
}

// explainDamage looks for a known kind of damage in a file that could not be parsed, and returns an error that says how
// to fix it. If it finds none, it returns err.
func explainDamage(data []byte, err error) error {
	if errors.Is(err, pbe.ErrWrongPassword) || errors.Is(err, ErrNoPassword) {
		return err // The file is not damaged.
	}
	decoded := text.Decode(data)
	switch lineFeeds := bytes.Count(data, []byte("\n")); {
	case isBase64Store(decoded):
		return errors.New("it is still in base64: decode it with `base64 -d FILE > new`")
	case utf8.ValidString(decoded) && recodedOpening.MatchString(decoded):
		return errors.New("it is a binary store that was saved as text, " +
			"as by an editor, Maven's resource filtering or PowerShell's > operator: " +
			"copy the original again, as binary")
	case isBinaryStore(data) && lineFeeds > 0 && lineFeeds == bytes.Count(data, []byte("\r\n")):
		return errors.New("it is a binary store whose line feeds were turned into CRLF, as by Git's autocrlf or " +
			"FTP in text mode: copy the original again, as binary")
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return errors.New("it is compressed with gzip: unpack it")
	}
	lower := strings.ToLower(strings.TrimSpace(decoded))
	for _, other := range otherFiles {
		if strings.HasPrefix(lower, other.opening) {
			return errors.New(other.explanation)
		}
	}
	return err
}

// isBinaryStore checks only the first bytes. A DER certificate or key starts with the tag of a SEQUENCE and a length of
// one or two bytes.
func isBinaryStore(data []byte) bool {
	return isJKS(data) || isPKCS12(data) || isPKCS7(data) ||
		bytes.HasPrefix(data, []byte("\x30\x81")) || bytes.HasPrefix(data, []byte("\x30\x82"))
}

func isBase64Store(content string) bool {
	for range maxBase64Layers {
		digits := strings.Trim(strings.Join(strings.Fields(escapedBreaks.Replace(content)), ""), `"'=`)
		data, err := base64.RawStdEncoding.DecodeString(digits)
		if err != nil {
			return false
		}
		if content = text.Decode(data); isBinaryStore(data) || strings.Contains(content, beginMarker) {
			return true
		}
	}
	return false
}
