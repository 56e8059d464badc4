package rooms

import (
	"cmp"
	"fmt"
	"slices"
)

// Span is the minutes of a day from From up to, but not including, To.
type Span struct {
	From, To int
}

func (s Span) String() string {
	return fmt.Sprintf("%02d:%02d-%02d:%02d", s.From/60, s.From%60, s.To/60, s.To%60)
}

func (s Span) valid() bool {
	return 0 <= s.From && s.From < s.To && s.To <= 24*60
}

func (s Span) covers(other Span) bool {
	return s.From <= other.From && other.To <= s.To
}

func byStart(a, b Span) int {
	return cmp.Compare(a.From, b.From)
}

// join puts spans in order, and unites those that touch or overlap.
func join(spans []Span) []Span {
	spans = slices.Clone(spans)
	slices.SortFunc(spans, byStart)
	out := spans[:0]
	for _, s := range spans {
		if last := len(out) - 1; last >= 0 && s.From <= out[last].To {
			out[last].To = max(out[last].To, s.To)
		} else {
			out = append(out, s)
		}
	}
	return out
}

// subtract returns what is left of spans without holes. Both must be joined.
func subtract(spans, holes []Span) []Span {
	if len(holes) == 0 {
		return spans
	}
	var out []Span
	for _, s := range spans {
		for _, hole := range holes {
			if hole.To <= s.From || hole.From >= s.To {
				continue
			}
			if hole.From > s.From {
				out = append(out, Span{s.From, hole.From})
			}
			s.From = hole.To
		}
		if s.From < s.To {
			out = append(out, s)
		}
	}
	return out
}

// intersect returns the time that is in both a and b. Both must be joined.
func intersect(a, b []Span) []Span {
	var out []Span
	for len(a) > 0 && len(b) > 0 {
		if s := (Span{max(a[0].From, b[0].From), min(a[0].To, b[0].To)}); s.From < s.To {
			out = append(out, s)
		}
		if a[0].To < b[0].To {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return out
}

// since returns the time in spans from minute on. They must be joined.
func since(spans []Span, minute int) []Span {
	for len(spans) > 0 && spans[0].To <= minute {
		spans = spans[1:]
	}
	if len(spans) > 0 {
		spans[0].From = max(spans[0].From, minute)
	}
	return spans
}
