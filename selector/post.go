package selector

import "slices"

// Post has f run on the goroutine that polls, where f may call any method but Poll. Any goroutine may call Post, and
// it never waits for f. Functions run in the order in which they were posted.
//
// They run inside [Selector.Poll], at a moment when the caller has had every earlier result. That poll then returns
// without waiting, so that the caller's loop can act on what they did. A panic in f is a panic of Poll.
//
// After Close, Post returns [ErrClosed]. A function that it accepted runs before Poll returns ErrClosed.
func (s *Selector) Post(f func()) error {
	switch {
	case s.poller == nil:
		return errNotFromNew()
	case f == nil:
		return misuse("the function is nil")
	}
	return s.mailbox.post(f)
}

// runPosted reports whether it ran any function. Those that are posted meanwhile wait for the next call.
func (s *Selector) runPosted() bool {
	if len(s.posted) == 0 {
		if !s.mailbox.hasPosts.Load() {
			return false
		}
		s.posted = s.mailbox.takePosts(s.posted)
	}
	started := 0
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.posted = slices.Delete(s.posted, 0, started) // After a panic, the rest run in the next poll.
	}()
	for _, f := range s.posted {
		started++
		f()
	}
	return true
}
