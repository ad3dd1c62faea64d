package config

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/properties"
)

// source is where settings come from. It makes a new loader each time they are read again.
type source struct {
	// name is the file as the caller named it, and path is its absolute path. The path is empty for settings
	// that cannot be read again: those from a map, a reader or a pipe.
	name, path string
	// chosen has the dialect of the first load, so that a half-written file is not read in the other one.
	chosen options
	// brokers are the bootstrap addresses of the first load, which stay in use.
	brokers []string

	mu sync.Mutex
	// data is the content that given was parsed from.
	data  []byte
	given []*entry
	// failing counts the followers that fail now, by their reason.
	failing map[string]int
}

func newSource(name string, data []byte, dialect Dialect, given []*entry, chosen options) *source {
	chosen.dialect = dialect
	s := &source{name: name, chosen: chosen, data: data, given: given, failing: map[string]int{}}
	if isRegular(name) {
		s.path, _ = filepath.Abs(name) // Without a working directory, the file is not read again.
	}
	return s
}

// isRegular is false for a pipe, whose second read finds nothing or waits for ever.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// firstLoader may read pipes, unlike those of a reload.
func (s *source) firstLoader() *loader { return newLoader(s, s.given, limited.ReadFile) }

// reload reads the file again, and parses it only if its content has changed.
func (s *source) reload() (*loader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.path != "" {
		data, err := limited.ReadRegular(s.path, properties.MaxSize)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(data, s.data) {
			_, given, err := parse(s.name, data, s.chosen)
			if err != nil {
				return nil, err
			}
			s.data, s.given = data, given
		}
	}
	return newLoader(s, s.given, limited.ReadRegular), nil
}

// report passes a failed reload to the program. The lock keeps the calls from overlapping.
func (s *source) report(err error) {
	if s.chosen.onFailure != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.chosen.onFailure(err)
	}
}

// noteFailure takes the outcomes of a follower's last two reloads. Several followers read one file, so it reports
// a reason only if none of them has it already.
func (s *source) noteFailure(before, now error) {
	if s.chosen.onFailure == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if now != nil {
		if s.failing[now.Error()]++; s.failing[now.Error()] == 1 {
			s.chosen.onFailure(place{}.errorf("%w", now))
		}
	}
	if before != nil {
		if s.failing[before.Error()]--; s.failing[before.Error()] == 0 {
			delete(s.failing, before.Error())
		}
	}
}

// checkCluster returns an error if the settings of l may be for another cluster, whose secrets the brokers in use must not get.
func (s *source) checkCluster(l *loader) error {
	inUse := func(addr string) bool { return slices.Contains(s.brokers, addr) }
	if len(s.brokers) == 0 || slices.ContainsFunc(l.brokers(), inUse) {
		return nil
	}
	return l.errorf(l.pick(brokersKeys...), "names none of the brokers in use, so these settings need a new load")
}
