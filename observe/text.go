package observe

import "strings"

// MarshalText returns "version/suite", or nothing for the zero Cipher. JSON needs that for the keys of a map.
func (c Cipher) MarshalText() ([]byte, error) { return joinPair(c.Version, c.Suite), nil }

// UnmarshalText reads what [Cipher.MarshalText] returns.
func (c *Cipher) UnmarshalText(text []byte) error {
	c.Version, c.Suite, _ = strings.Cut(string(text), "/")
	return nil
}

// MarshalText returns "name/version", or the name alone if there is no version. Kafka allows no slash in either.
func (s Software) MarshalText() ([]byte, error) { return joinPair(s.Name, s.Version), nil }

// UnmarshalText reads what [Software.MarshalText] returns.
func (s *Software) UnmarshalText(text []byte) error {
	s.Name, s.Version, _ = strings.Cut(string(text), "/")
	return nil
}

func joinPair(first, second string) []byte {
	if second == "" {
		return []byte(first)
	}
	return []byte(first + "/" + second)
}
