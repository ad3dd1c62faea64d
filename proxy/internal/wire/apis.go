package wire

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/klink/klink/transport"
)

// APIs says which APIs and versions clients may use. It never changes, so goroutines may share it.
type APIs struct {
	denied [len(known)]bool
}

// NewAPIs allows every known API that deny does not list.
// An entry is a key, such as "20", or a name in any letter case, such as "DeleteTopics" or "DELETE_TOPICS".
// Blanks around an entry and empty entries are ignored.
func NewAPIs(deny []string) (*APIs, error) {
	var apis APIs
	for _, entry := range deny {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		key, found := findKey(entry)
		if !found {
			return nil, fmt.Errorf("cannot deny %q: want the name of a Kafka API, such as DeleteTopics, "+
				"or its key, from 0 to %d", entry, len(known)-1)
		}
		if key == keyAPIVersions || key == keySaslHandshake || key == keySaslAuthenticate {
			return nil, fmt.Errorf("cannot deny %s: clients need it to connect", known[key].name)
		}
		apis.denied[key] = true
	}
	return &apis, nil
}

func findKey(entry string) (key int16, found bool) {
	if number, err := strconv.ParseInt(entry, 10, 16); err == nil {
		return int16(number), isKnown(int16(number))
	}
	name := strings.ReplaceAll(entry, "_", "")
	for key, api := range known {
		if strings.EqualFold(name, api.name) {
			return int16(key), true
		}
	}
	return 0, false
}

// Check returns an error for a request that must not reach a broker. The caller then closes the link.
// Call [APIs.TooNew] first, because an ApiVersions request that is too new gets a reply.
func (a *APIs) Check(r Request) error {
	switch {
	case !isKnown(r.Key):
		return fmt.Errorf("%v has a key that the proxy does not know", r)
	case a.denied[r.Key]:
		return fmt.Errorf("%v is denied", r)
	case known[r.Key].max == hidden:
		return fmt.Errorf("%v is for brokers and controllers, and the proxy never forwards it", r)
	case !r.hasKnownVersion():
		return fmt.Errorf("%v is a version that the proxy does not know: its maximum is v%d", r, known[r.Key].max)
	}
	return nil
}

// Lower returns the part of a broker's versions that clients may use, in a new slice.
func (a *APIs) Lower(versions []transport.APIVersion) []transport.APIVersion {
	lowered := make([]transport.APIVersion, 0, len(versions))
	for _, offered := range versions {
		if allowed, ok := a.lower(offered); ok {
			lowered = append(lowered, allowed)
		}
	}
	return lowered
}

// lower returns false for an API that clients must not see.
// It leaves the minimum alone, because librdkafka infers a broker's features from old versions.
func (a *APIs) lower(offered transport.APIVersion) (allowed transport.APIVersion, ok bool) {
	ours := maxVersion(offered.Key)
	if ours == hidden || a.denied[offered.Key] || offered.Min > ours {
		return transport.APIVersion{}, false
	}
	offered.Max = min(offered.Max, ours)
	return offered, true
}
