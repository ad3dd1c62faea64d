package release

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	flagInHelp    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  `)
	commandInHelp = regexp.MustCompile(`(?m)^  (\w+) `)
)

// describeCommand reads the flags and subcommands from the help, where users find them.
func describeCommand(t *testing.T, binary string, path ...string) []string {
	help := run(t, ".", nil, slices.Concat([]string{binary}, path, []string{"--help"})...)
	section := func(heading string) string {
		_, after, _ := strings.Cut(help, "\n"+heading+":\n")
		body, _, _ := strings.Cut(after, "\n\n")
		return body
	}
	var lines []string
	flags := flagInHelp.FindAllStringSubmatch(section("Flags"), -1)
	require.NotEmpty(t, flags, help)
	command := strings.Join(append([]string{"klink"}, path...), " ")
	for _, flag := range flags {
		short, long, value := flag[1], flag[2], ""
		if flag[3] != "" {
			value = " VALUE"
		}
		lines = append(lines, fmt.Sprintf("cmd/klink: flag %s %s%s", command, long, value))
		if short != "" {
			lines = append(lines, fmt.Sprintf("cmd/klink: flag %s %s is %s", command, short, long))
		}
	}
	for _, subcommand := range commandInHelp.FindAllStringSubmatch(section("Available Commands"), -1) {
		lines = append(lines, describeCommand(t, binary, append(slices.Clip(path), subcommand[1])...)...)
	}
	return lines
}

// describeReport lists the fields of klink probe --json. Their types are unexported, so it reads the source.
func describeReport(t *testing.T, files *token.FileSet, imports types.Importer, probe goPackage) []string {
	var sources []*ast.File
	for _, name := range probe.GoFiles {
		source, err := parser.ParseFile(files, filepath.Join(probe.Dir, name), nil, 0)
		require.NoError(t, err)
		sources = append(sources, source)
	}
	config := types.Config{Importer: imports, IgnoreFuncBodies: true}
	checked, err := config.Check(probe.ImportPath, files, sources, nil)
	require.NoError(t, err)
	report := checked.Scope().Lookup("jsonReport")
	require.NotNil(t, report, "package probe has no type jsonReport")
	return describeJSON("", report.Type(), "")
}

func describeJSON(path string, of types.Type, note string) (lines []string) {
	of = element(of)
	line := func(kind string) []string {
		return []string{fmt.Sprintf("cmd/klink: json %s %s%s", cmp.Or(path, "."), kind, note)}
	}
	if method, _, _ := types.LookupFieldOrMethod(of, true, nil, "MarshalText"); method != nil {
		return line("string")
	}
	switch shape := of.Underlying().(type) {
	case *types.Struct:
		return append(line("object"), describeJSONFields(path, shape)...)
	case *types.Slice:
		return append(line("array"), describeJSON(path+"[]", shape.Elem(), "")...)
	case *types.Map:
		return append(line("object"), describeJSON(path+".*", shape.Elem(), "")...)
	case *types.Basic:
		if shape.Info()&types.IsInteger != 0 {
			return line("integer")
		}
	}
	return line(of.Underlying().String())
}

func describeJSONFields(path string, shape *types.Struct) (lines []string) {
	for i := range shape.NumFields() {
		field := shape.Field(i)
		name, options, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ",")
		if promoted, ok := element(field.Type()).Underlying().(*types.Struct); ok && field.Embedded() && name == "" {
			lines = append(lines, describeJSONFields(path, promoted)...)
		} else if field.Exported() && name != "-" {
			note := ""
			if strings.Contains(options, "omit") {
				note = ", optional"
			}
			lines = append(lines, describeJSON(path+"."+cmp.Or(name, field.Name()), field.Type(), note)...)
		}
	}
	return lines
}
