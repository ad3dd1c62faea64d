package authenticator

import (
	"fmt"
	"slices"
)

// Claims are what a login has shown about a client beyond its name, such as its groups. Each claim is a name with a
// list of strings. The zero value has none.
//
// Claims never change, so any goroutine may read them. Package fmt, log/slog and encoding/json show neither their
// names nor their values. Two Claims are == only if one is a copy of the other: compare their contents by [Claims.Map].
type Claims struct {
	// The function hides the map from fmt, which calls no String method in an unexported field of another struct.
	// The pointer keeps [Identity] comparable.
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

// String gives only the number of claims, since they may hold personal data.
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
