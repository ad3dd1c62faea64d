package selector

import (
	"fmt"
	"sync"
)

// claim reserves the id for a new link or listener, and returns its settings. If the caller then adds neither, it must
// release the id.
func (s *Selector) claim(id string, options []LinkOption) (*linkSettings, error) {
	switch {
	case s.poller == nil:
		return nil, errNotFromNew()
	case s.ending != nil:
		return nil, ErrClosed
	}
	settings, err := s.defaults.with(options)
	if err == nil && !s.reserve(id) {
		err = errDuplicate(id)
	}
	return settings, err
}

func errDuplicate(id string) error { return fmt.Errorf("%w: %q", ErrDuplicateID, id) }

// reserve reserves the id, and reports whether it was free. Outside a group it records nothing, because the maps of
// links and listeners already show which ids are in use.
func (s *Selector) reserve(id string) bool {
	if s.member != nil {
		return s.member.group.ids.add(id)
	}
	return s.links[id] == nil && s.listeners[id] == nil
}

func (s *Selector) release(id string) {
	if s.member != nil {
		s.member.group.ids.remove(id)
	}
}

// releaseIf releases the id if err is not nil. It returns err.
func (s *Selector) releaseIf(id string, err error) error {
	if err != nil {
		s.release(id)
	}
	return err
}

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
	s.release(l.id)
	s.lastFound = nil
}

// idSet has the ids that are in use in a group.
type idSet struct {
	mu  sync.Mutex
	ids map[string]struct{}
}

// add reports whether the id was free.
func (set *idSet) add(id string) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	_, taken := set.ids[id]
	set.ids[id] = struct{}{}
	return !taken
}

func (set *idSet) has(id string) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	_, taken := set.ids[id]
	return taken
}

func (set *idSet) remove(id string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.ids, id)
}
