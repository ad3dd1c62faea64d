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
	return s.mailbox.post(&s.mailbox.posts, f)
}

// takePosts takes in the links that the group has handed over, and adds the functions in the mailbox to those that
// wait to run. Both are taken at once, since a function may use a link that was handed over before it was posted.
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

// runPosted reports whether it ran any function. Those that are posted meanwhile wait for the next call.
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
