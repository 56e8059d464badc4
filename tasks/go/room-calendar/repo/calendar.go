// Package rooms keeps the calendar of a building's meeting rooms.
package rooms

import (
	"errors"
	"maps"
)

var (
	ErrBadSpan     = errors.New("not a span within one day")
	ErrNoRoom      = errors.New("no such room")
	ErrNoBooking   = errors.New("no such booking")
	ErrUnavailable = errors.New("the room is not free then")
)

type roomDay struct {
	room string
	day  int
}

// Calendar is not safe for concurrent use.
type Calendar struct {
	hours  map[string][]Span
	closed map[int][]Span
	booked map[roomDay][]Span
}

// New returns a calendar with no rooms.
func New() *Calendar {
	return &Calendar{hours: map[string][]Span{}, closed: map[int][]Span{}, booked: map[roomDay][]Span{}}
}

// Draft returns a calendar to try things out on.
func (c *Calendar) Draft() *Calendar {
	return &Calendar{hours: maps.Clone(c.hours), closed: maps.Clone(c.closed), booked: maps.Clone(c.booked)}
}

// AddRoom adds a room, or replaces its opening hours.
func (c *Calendar) AddRoom(room string, hours []Span) error {
	for _, s := range hours {
		if !s.valid() {
			return ErrBadSpan
		}
	}
	c.hours[room] = join(hours)
	return nil
}

// Close shuts the whole building for a while.
func (c *Calendar) Close(day int, s Span) error {
	if !s.valid() {
		return ErrBadSpan
	}
	c.closed[day] = append(c.closed[day], s)
	return nil
}
