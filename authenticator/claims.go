package authenticator

import (
	"fmt"
	"slices"
)

// Claims are facts about a client that its login has established, such as its groups. Each claim is a name with a list
// of strings. The zero value has no claims.
//
// Claims are immutable, so any goroutine may read them. The packages fmt, log/slog and encoding/json show
// neither their names nor their values. Two Claims are == only if one is a copy of the other. To compare their
// contents, use [Claims.Map].
type Claims struct {
	// get is a function to hide the map from fmt. The String method is not enough, because fmt does not call it for
	// Claims in an unexported field of another struct. get is a pointer so that [Identity] stays comparable.
	get *func() map[string][]string
}

// NewClaims copies claims, so later changes to the map or its lists have no effect.
func NewClaims(claims map[string][]string) Claims {
	if len(claims) == 0 {
		return Claims{}
	}
	own := cloneClaims(claims)
	return Claims{get: new(func() map[string][]string { return own })}
}

// Get returns the first value of a claim, or "" if it has none.
func (c Claims) Get(name string) string {
	if values := c.all()[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Has reports whether value is one of a claim's values. It does not allocate.
func (c Claims) Has(name, value string) bool { return slices.Contains(c.all()[name], value) }

// Values returns a copy of a claim's values.
func (c Claims) Values(name string) []string { return slices.Clone(c.all()[name]) }

// Map returns a copy of all the claims. It is never nil.
func (c Claims) Map() map[string][]string { return cloneClaims(c.all()) }

// String returns only the number of claims, because they may contain personal data.
func (c Claims) String() string { return fmt.Sprintf("claims(%d)", len(c.all())) }

func (c Claims) all() map[string][]string {
	if c.get == nil {
		return nil
	}
	return (*c.get)()
}

func cloneClaims(claims map[string][]string) map[string][]string {
	clone := make(map[string][]string, len(claims))
	for name, values := range claims {
		clone[name] = slices.Clone(values)
	}
	return clone
}
