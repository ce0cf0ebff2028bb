// Package bell wakes a goroutine that waits for work.
package bell

// Bell keeps one ring until that is received. A nil Bell never rings.
type Bell chan struct{}

// New returns a Bell that has not rung.
func New() Bell { return make(Bell, 1) }

// Ring never waits.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
