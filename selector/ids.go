package selector

import (
	"fmt"
)

// claim checks that a new link or listener may have the id, and returns its settings.
func (s *Selector) claim(id string, options []LinkOption) (linkSettings, error) {
	settings := s.defaults
	for _, apply := range options {
		if apply != nil {
			apply(&settings)
		}
	}
	switch {
	case s.poller == nil:
		return settings, errNotFromNew()
	case s.ending != nil:
		return settings, ErrClosed
	case s.taken(id):
		return settings, fmt.Errorf("%w: %q", ErrDuplicateID, id)
	case settings.builder == nil:
		return settings, misuse("the builder is nil")
	}
	return settings, checkBuffers(settings.buffers)
}

func (s *Selector) taken(id string) bool { return s.links[id] != nil || s.listeners[id] != nil }

func (s *Selector) find(id string) (*link, error) {
	if l := s.lastFound; l != nil && l.id == id {
		return l, nil
	}
	if l := s.links[id]; l != nil {
		s.lastFound = l
		return l, nil
	}
	if s.ending != nil {
		return nil, ErrClosed
	}
	return nil, fmt.Errorf("%w: %q", ErrUnknownID, id)
}

// unlist frees a link's id.
func (s *Selector) unlist(l *link) {
	delete(s.links, l.id)
	s.lastFound = nil
}
