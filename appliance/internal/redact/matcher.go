package redact

import (
	"cmp"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
)

const (
	gramSize  = 4
	hashBits  = 15
	maxStride = 16
)

// matcher finds spellings: the leftmost first, and of those the longest.
//
// It looks at one gram, a run of gramSize bytes, in every stride bytes. A
// spelling that begins in a stride has that gram among its own first ones, so a
// gram that no spelling has rules out the whole stride.
type matcher struct {
	spellings []spelling // the longest first
	stride    int        // 0 if a spelling is shorter than a gram
	grams     [1 << hashBits / 64]uint64
	starts    [256]bool // the first bytes of spellings
}

func newMatcher(spellings []spelling) *matcher {
	slices.SortStableFunc(spellings, func(a, b spelling) int { return cmp.Compare(len(b.text), len(a.text)) })
	m := &matcher{spellings: spellings, stride: maxStride}
	for _, s := range spellings {
		m.stride = min(m.stride, max(0, len(s.text)-gramSize+1))
	}
	for _, s := range spellings {
		m.starts[s.text[0]] = true
		for i := range m.stride {
			h := hashGram([]byte(s.text[i : i+gramSize]))
			m.grams[h/64] |= 1 << (h % 64)
		}
	}
	return m
}

func hashGram(b []byte) uint32 { return binary.LittleEndian.Uint32(b) * 0x9e3779b1 >> (32 - hashBits) }

// margin is how far an echo can reach past one of its bytes.
func (m *matcher) margin() int64 {
	if len(m.spellings) == 0 {
		return 0
	}
	return int64(len(m.spellings[0].text)) - 1
}

// replacement picks what takes a spelling's place.
type replacement func(*spelling) string

func wholeStandIn(s *spelling) string { return s.standIn }
func sameLength(s *spelling) string   { return s.fitted }

// scan appends src to dst with its echoes replaced. It stops at a tail of src
// that more bytes could make into an echo, and returns that tail as held.
func (m *matcher) scan(dst, src []byte, by replacement) (out, held []byte) {
	for {
		at, s := m.find(src)
		dst = append(dst, src[:at]...)
		if s == nil {
			return dst, src[at:]
		}
		dst, src = append(dst, by(s)...), src[at+len(s.text):]
	}
}

// whole appends src, to which nothing will be added, to dst with its echoes replaced.
func (m *matcher) whole(dst, src []byte, by replacement) []byte {
	for {
		if dst, src = m.scan(dst, src, by); len(src) == 0 {
			return dst
		}
		// The echo that src begins will never be complete, but a shorter one may be.
		if i := slices.IndexFunc(m.spellings, func(s spelling) bool { return s.begins(src) }); i >= 0 {
			dst, src = append(dst, by(&m.spellings[i])...), src[len(m.spellings[i].text):]
		} else {
			dst, src = append(dst, src[0]), src[1:]
		}
	}
}

func (s *spelling) begins(b []byte) bool {
	return len(b) >= len(s.text) && string(b[:len(s.text)]) == s.text
}

// find returns the first echo in src and its place. With no echo, the place is
// that of the tail that could begin one, or else len(src).
func (m *matcher) find(src []byte) (int, *spelling) {
	from := 0
	if stride := m.stride; stride > 0 {
		for ; from+stride-1+gramSize <= len(src); from += stride {
			if h := hashGram(src[from+stride-1:]); m.grams[h/64]&(1<<(h%64)) == 0 {
				continue
			}
			if at, s := m.findBetween(src, from, from+stride); at < from+stride {
				return at, s
			}
		}
	}
	return m.findBetween(src, from, len(src))
}

// findBetween is find for places in [from, to). It returns to if there is none.
func (m *matcher) findBetween(src []byte, from, to int) (int, *spelling) {
	for at := from; at < to; at++ {
		if !m.starts[src[at]] {
			continue
		}
		rest := src[at:]
		for i := range m.spellings {
			switch s := &m.spellings[i]; {
			case s.text[0] != rest[0]:
			case s.begins(rest):
				return at, s
			case len(rest) < len(s.text) && string(rest) == s.text[:len(rest)]:
				return at, nil
			}
		}
	}
	return to, nil
}

// header redacts the values of h, and drops a field whose name holds an echo.
func (m *matcher) header(h http.Header) {
	for name, values := range h {
		// A name's case is changed in transit.
		lower := strings.ToLower(name)
		if slices.ContainsFunc(m.spellings, func(s spelling) bool {
			return len(s.text) <= len(name) && strings.Contains(lower, strings.ToLower(s.text))
		}) {
			delete(h, name)
			continue
		}
		for i, value := range values {
			values[i] = string(m.whole(nil, []byte(value), wholeStandIn))
		}
	}
}
