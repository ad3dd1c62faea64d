package release

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// description is a package's lines in the API record. A change that breaks no caller, such as a parameter's
// name or a new field, alters none of the lines that were there.
type description struct {
	pkg   *types.Package
	lines []string
	// hidden are the types that callers can reach but not import. Their members are part of the API too.
	hidden []*types.TypeName
}

func describePackage(pkg *types.Package) []string {
	d := description{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			d.object(pkg.Scope().Lookup(name))
		}
	}
	for i := 0; i < len(d.hidden); i++ { // One may lead to more.
		d.object(d.hidden[i])
	}
	return d.lines
}

func (d *description) addf(format string, args ...any) {
	d.lines = append(d.lines, shortName(d.pkg.Path())+": "+fmt.Sprintf(format, args...))
}

func (d *description) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		d.addf("const %s %s = %s", object.Name(), d.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		d.addf("var %s %s", object.Name(), d.spell(object.Type()))
	case *types.Func:
		d.addf("func %s%s", object.Name(), d.signature(object))
	case *types.TypeName:
		name := types.TypeString(object.Type(), d.qualify)
		if object.IsAlias() {
			d.addf("type %s = %s", name, d.spell(types.Unalias(object.Type())))
		} else {
			d.definedType(name, object.Type())
		}
	}
}

func (d *description) definedType(name string, defined types.Type) {
	switch shape := defined.Underlying().(type) {
	case *types.Struct:
		d.addf("type %s struct", name)
		d.fields(name, shape)
	case *types.Interface:
		// A new method breaks those who implement the interface, so one line has them all.
		var methods []string
		for method := range shape.Methods() {
			methods = append(methods, method.Name())
		}
		d.addf("type %s interface { %s }", name, strings.Join(methods, ", "))
	default:
		d.addf("type %s %s", name, d.spell(shape))
	}

	onValue := types.NewMethodSet(defined)
	for receiver, set := range map[string]*types.MethodSet{
		name: onValue, "*" + name: types.NewMethodSet(types.NewPointer(defined)),
	} {
		for selection := range set.Methods() {
			method := selection.Obj().(*types.Func)
			if method.Exported() && (set == onValue || onValue.Lookup(nil, method.Name()) == nil) {
				d.addf("method (%s) %s%s", receiver, method.Name(), d.signature(method))
			}
		}
	}
}

func (d *description) fields(owner string, shape *types.Struct) {
	for i := range shape.NumFields() {
		field, notes := shape.Field(i), ""
		if field.Embedded() {
			notes += " embedded"
		}
		if shape.Tag(i) != "" {
			notes += " `" + shape.Tag(i) + "`"
		}
		if field.Exported() {
			d.addf("field %s.%s %s%s", owner, field.Name(), d.spell(field.Type()), notes)
		} else if promoted, ok := element(field.Type()).Underlying().(*types.Struct); ok && field.Embedded() {
			d.fields(owner, promoted)
		}
	}
}

func element(of types.Type) types.Type {
	if pointer, ok := of.(*types.Pointer); ok {
		return pointer.Elem()
	}
	return of
}

func (d *description) signature(function *types.Func) string {
	var parameters []string
	for parameter := range function.Signature().TypeParams().TypeParams() {
		parameters = append(parameters, fmt.Sprint(parameter, " ", d.spell(parameter.Constraint())))
	}
	spelt := strings.TrimPrefix(d.spell(function.Type()), "func")
	if parameters == nil {
		return spelt
	}
	return "[" + strings.Join(parameters, ", ") + "]" + spelt
}

func (d *description) spell(t types.Type) string { return types.TypeString(d.unnamed(t), d.qualify) }

func (d *description) qualify(pkg *types.Package) string {
	if pkg == d.pkg {
		return ""
	}
	return shortName(pkg.Path())
}

// unnamed returns t without the names of parameters, and notes the hidden types in it.
func (d *description) unnamed(t types.Type) types.Type {
	switch t := t.(type) {
	case *types.Pointer:
		return types.NewPointer(d.unnamed(t.Elem()))
	case *types.Slice:
		return types.NewSlice(d.unnamed(t.Elem()))
	case *types.Array:
		return types.NewArray(d.unnamed(t.Elem()), t.Len())
	case *types.Chan:
		return types.NewChan(t.Dir(), d.unnamed(t.Elem()))
	case *types.Map:
		return types.NewMap(d.unnamed(t.Key()), d.unnamed(t.Elem()))
	case *types.Signature:
		return types.NewSignatureType(nil, nil, nil, d.unnamedTuple(t.Params()),
			d.unnamedTuple(t.Results()), t.Variadic())
	case *types.Named:
		name := t.Obj()
		hidden := name.Pkg() != nil && (!name.Exported() || isInternal(name.Pkg().Path()))
		if hidden && isOpaque(t) {
			return opaque
		}
		if hidden && !slices.Contains(d.hidden, name) {
			d.hidden = append(d.hidden, name)
		}
		for argument := range t.TypeArgs().Types() {
			d.unnamed(argument)
		}
	}
	return t
}

// opaque replaces a hidden type of which callers can use nothing, because the name of such a type is not part of the
// API.
var opaque = types.NewNamed(types.NewTypeName(token.NoPos, nil, "opaque", nil), types.NewStruct(nil, nil), nil)

func isOpaque(t *types.Named) bool {
	shape, ok := t.Underlying().(*types.Struct)
	reachable := func(field *types.Var) bool { return field.Exported() || field.Embedded() }
	return ok && !slices.ContainsFunc(slices.Collect(shape.Fields()), reachable) &&
		!slices.ContainsFunc(slices.Collect(t.Methods()), (*types.Func).Exported)
}

func (d *description) unnamedTuple(tuple *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for variable := range tuple.Variables() {
		variables = append(variables, types.NewParam(token.NoPos, nil, "", d.unnamed(variable.Type())))
	}
	return types.NewTuple(variables...)
}

func checkSource(t *testing.T, source string) *types.Package {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, 0)
	require.NoError(t, err)
	pkg, err := new(types.Config).Check(file.Name.Name, files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return pkg
}
