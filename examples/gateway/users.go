package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxUsers bounds the start, at which each user costs two key derivations.
const maxUsers = 10_000

// readUsers returns passwords by name. Its errors quote nothing from the file.
func readUsers(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	passwords := map[string]string{}
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	for number := 1; lines.Scan(); number++ {
		if err := addUser(passwords, lines.Text()); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s has a line of over 64 KiB", path)
	case err != nil:
		return nil, err
	case len(passwords) == 0:
		return nil, fmt.Errorf("%s has no user", path)
	}
	return passwords, nil
}

func addUser(passwords map[string]string, line string) error {
	name, password, _ := strings.Cut(line, "=")
	name, password = strings.TrimSpace(name), strings.TrimSpace(password)
	switch {
	case name+password == "" || strings.HasPrefix(name, "#"):
		return nil
	case !utf8.ValidString(line):
		return errors.New("the text is not UTF-8")
	case name == "" || password == "":
		return errors.New("want name=password")
	case passwords[name] != "":
		return errors.New("the user is listed already")
	case len(passwords) == maxUsers:
		return fmt.Errorf("there are over %d users", maxUsers)
	}
	passwords[name] = password
	return nil
}
