package selector

import "slices"

// Post runs f later, on the goroutine that polls. There f may call any method of the selector except Poll. Any
// goroutine may call Post, and it never waits for f. Functions run in the order in which they were posted.
//
// A posted function runs inside [Selector.Poll], and only after all earlier results have been returned to the caller.
// That poll then returns without waiting, so that the caller's loop can act on what the function did. If f panics, Poll
// panics.
//
// After Close, Post returns [ErrClosed]. If Post returns nil, f runs before Poll returns ErrClosed.
func (s *Selector) Post(f func()) error {
	switch {
	case s.poller == nil:
		return errNotFromNew()
	case f == nil:
		return misuse("the function is nil")
	}
	return s.mailbox.post(&s.mailbox.posts, f)
}

// takePosts adds the links that the group has handed over, and moves the mailbox's posted functions to s.posted. It
// takes both in one step, because a function may use a link that was handed over before the function was posted.
func (s *Selector) takePosts() {
	if !s.mailbox.hasPosts.Load() {
		return
	}
	var arrivals []func()
	arrivals, s.posted = s.mailbox.takePosts(s.posted)
	for _, add := range arrivals {
		add()
	}
}

// runPosted runs the posted functions, and reports whether there were any. It releases s.mu meanwhile, because they
// call the selector's methods. Functions that are posted meanwhile wait for the next call.
func (s *Selector) runPosted() bool {
	s.takePosts()
	running := s.posted
	if len(running) == 0 {
		return false
	}
	started := 0
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.posted = slices.Delete(s.posted, 0, started) // After a panic, the rest run in the next poll.
	}()
	for _, f := range running {
		started++
		f()
	}
	return true
}
