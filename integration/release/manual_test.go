package release

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// givenFile declares what the manual's fragments use without introducing it.
const givenFile = "integration/release/testdata/given.go"

func TestTheManualsCodeCompiles(t *testing.T) {
	compiler := newCompiler(t)
	blocks := 0
	for _, page := range manual(t) {
		checked, err := compiler.check(page)
		if blocks += checked; err != nil {
			t.Errorf("%v\n(%s declares the names that fragments take as given)", err, givenFile)
		}
	}
	assert.Positive(t, blocks)

	t.Run("and faulty code does not", func(t *testing.T) {
		for code, want := range map[string]string{
			"sel, err := klink.NewSelektor(cfg)":            "page.md:2: undefined: klink.NewSelektor",
			"\nsel := klink.NewSelector(cfg)":               "page.md:3: assignment mismatch",
			"f()\nfunc f() {\nklink.NewDialer(1)\n}":        "page.md:4: cannot use 1",
			"Brokers: nil,":                                 "page.md:2: expected",
			"package main\nfunc main() { _ = cfg }":         "page.md:3: undefined: cfg",
			"package main\nfunc main() { unused := 1 }":     "page.md:3: declared and not used",
			"import \"example.com/missing\"\nmissing.Run()": "page.md:2: could not import",
		} {
			page, err := parsePage("page.md", "```go\n"+code+"\n```")
			require.NoError(t, err)
			_, err = compiler.check(page)
			assert.ErrorContains(t, err, want)
		}
	})
}

// compiler type-checks blocks. One with a package clause stands alone. The others of a page, its fragments,
// share their declarations, need no imports, and may use the given names and leave variables unused.
type compiler struct {
	files    *token.FileSet
	importer types.Importer
	// paths has the import path for each name of a package.
	paths map[string]string
	given map[string]ast.Expr
}

func newCompiler(t *testing.T) compiler {
	ours, all := published(t)
	standard, err := goList(".", "std")
	require.NoError(t, err)
	c := compiler{files: token.NewFileSet(), paths: map[string]string{}, given: map[string]ast.Expr{}}
	c.importer = newImporter(c.files, all)
	for _, p := range slices.Concat(standard, ours) {
		if p.importable() && !within(p.ImportPath, "vendor") && p.Name == path.Base(p.ImportPath) {
			c.paths[p.Name] = p.ImportPath
		}
	}

	given, err := parser.ParseFile(c.files, givenFile, readText(t, givenFile), 0)
	require.NoError(t, err)
	maps.Copy(c.paths, importsOf(given))
	for node := range ast.Preorder(given) {
		if variables, ok := node.(*ast.ValueSpec); ok {
			for _, name := range variables.Names {
				c.given[name.Name] = variables.Type
			}
		}
	}
	return c
}

func importsOf(file *ast.File) map[string]string {
	paths := map[string]string{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		name := path.Base(imported)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		paths[name] = imported
	}
	return paths
}

var (
	packageClause = regexp.MustCompile(`(?m)^package \w+`)
	unused        = regexp.MustCompile(`declared and not used|imported (as \w+ )?and not used`)
)

func (c compiler) check(p page) (blocks int, err error) {
	var faults []error
	var fragments []*ast.File
	for _, b := range p.blocks {
		if b.language != "go" {
			continue
		}
		blocks++
		origin, whole := fmt.Sprintf("\n//line %s:%d\n", p.name, b.line), packageClause.MatchString(b.code)
		source := origin + b.code
		if !whole {
			declarations, statements := separate(b.code)
			source = "package manual" + origin + declarations +
				"func _() error {" + origin + statements + "return nil }"
		}
		switch file, err := parser.ParseFile(c.files, "", source, 0); {
		case err != nil:
			faults = append(faults, err)
		case whole:
			faults = append(faults, c.typeErrors(file)...)
		default:
			fragments = append(fragments, file)
		}
	}
	if len(fragments) > 0 {
		for _, fault := range c.typeErrors(c.complete(fragments)...) {
			if !unused.MatchString(fault.Error()) {
				faults = append(faults, fault)
			}
		}
	}
	return blocks, errors.Join(faults...)
}

func (c compiler) typeErrors(files ...*ast.File) (faults []error) {
	config := types.Config{Importer: c.importer, Error: func(err error) { faults = append(faults, err) }}
	_, _ = config.Check("manual", c.files, files, nil) // It returns the first of the faults.
	return faults
}

var declarationStart = regexp.MustCompile(`^(func|type|import|const)\b`)

// separate splits a fragment into its declarations and its statements. Each result keeps the line ends of the other,
// so that errors name the right line.
func separate(code string) (declarations, statements string) {
	if _, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+code, 0); err == nil {
		return code, ""
	}
	var tokens scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(code))
	tokens.Init(file, []byte(code), nil, 0)
	for depth, start, first := 0, 0, ""; start < len(code); {
		position, kind, _ := tokens.Scan()
		if first == "" {
			first = kind.String()
		}
		switch kind {
		case token.LPAREN, token.LBRACE, token.LBRACK:
			depth++
		case token.RPAREN, token.RBRACE, token.RBRACK:
			depth--
		}
		if kind == token.SEMICOLON && depth == 0 || kind == token.EOF {
			piece := code[start:min(file.Offset(position)+1, len(code))]
			lineEnds := strings.Repeat("\n", strings.Count(piece, "\n"))
			if declarationStart.MatchString(first) {
				declarations, statements = declarations+piece, statements+lineEnds
			} else {
				declarations, statements = declarations+lineEnds, statements+piece
			}
			start, first = start+len(piece), ""
		}
	}
	return declarations, statements
}

// complete adds the given names and the imports that a page's fragments use and do not declare.
func (c compiler) complete(fragments []*ast.File) []*ast.File {
	declared, used, paths := map[string]bool{}, map[string]bool{}, maps.Clone(c.paths)
	for _, file := range fragments {
		maps.Copy(paths, importsOf(file))
		for name := range file.Scope.Objects {
			declared[name] = true
		}
		for _, name := range file.Unresolved {
			used[name.Name] = true
		}
	}

	var variables []ast.Decl
	for name, ofType := range c.given {
		if used[name] && !declared[name] {
			declared[name] = true
			spec := &ast.ValueSpec{Names: []*ast.Ident{ast.NewIdent(name)}, Type: ofType}
			variables = append(variables, &ast.GenDecl{Tok: token.VAR, Specs: []ast.Spec{spec}})
		}
	}
	files := slices.Concat(fragments, []*ast.File{{Name: ast.NewIdent("manual"), Decls: variables}})
	for _, file := range files {
		imported, imports := importsOf(file), &ast.GenDecl{Tok: token.IMPORT}
		for node := range ast.Preorder(file) {
			if selection, ok := node.(*ast.SelectorExpr); ok {
				name := types.ExprString(selection.X)
				if paths[name] != "" && imported[name] == "" && !declared[name] {
					imported[name] = paths[name]
					literal := &ast.BasicLit{Kind: token.STRING, Value: strconv.Quote(paths[name])}
					imports.Specs = append(imports.Specs, &ast.ImportSpec{Name: ast.NewIdent(name), Path: literal})
				}
			}
		}
		if len(imports.Specs) > 0 {
			file.Decls = slices.Insert(file.Decls, 0, ast.Decl(imports))
		}
	}
	return files
}
