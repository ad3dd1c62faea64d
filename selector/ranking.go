package selector

import "container/heap"

// ranking is a heap whose members can change their order, or leave, at any time.
type ranking[T comparable] struct {
	before  func(a, b T) bool
	members []T
	index   map[T]int
}

func newRanking[T comparable](before func(a, b T) bool) *ranking[T] {
	return &ranking[T]{before: before, index: map[T]int{}}
}

// update adds, moves or removes member. Call it after each change that the order depends on.
func (r *ranking[T]) update(member T, belongs bool) {
	switch i, present := r.index[member]; {
	case belongs && present:
		heap.Fix(r, i)
	case belongs:
		heap.Push(r, member)
	case present:
		heap.Remove(r, i)
	}
}

// first returns the first member. The ranking must not be empty.
func (r *ranking[T]) first() T { return r.members[0] }

func (r *ranking[T]) Len() int           { return len(r.members) }
func (r *ranking[T]) Less(i, j int) bool { return r.before(r.members[i], r.members[j]) }

func (r *ranking[T]) Swap(i, j int) {
	m := r.members
	m[i], m[j] = m[j], m[i]
	r.index[m[i]], r.index[m[j]] = i, j
}

func (r *ranking[T]) Push(member any) {
	r.index[member.(T)] = len(r.members)
	r.members = append(r.members, member.(T))
}

func (r *ranking[T]) Pop() any {
	last := len(r.members) - 1
	member := r.members[last]
	clear(r.members[last:])
	r.members = r.members[:last]
	delete(r.index, member)
	return member
}
