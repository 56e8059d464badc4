package rooms

import (
	"fmt"
	"slices"
)

// Book reserves a room.
func (c *Calendar) Book(room string, day int, s Span) error {
	if !s.valid() {
		return ErrBadSpan
	}
	if _, ok := c.hours[room]; !ok {
		return fmt.Errorf("%s: %w", room, ErrNoRoom)
	}
	if !slices.ContainsFunc(c.Free(room, day), func(free Span) bool { return free.covers(s) }) {
		return fmt.Errorf("%s, %v: %w", room, s, ErrUnavailable)
	}
	key := roomDay{room, day}
	at, _ := slices.BinarySearchFunc(c.booked[key], s, byStart)
	c.booked[key] = slices.Insert(c.Bookings(room, day), at, s)
	return nil
}

// Cancel removes the booking with exactly that span.
func (c *Calendar) Cancel(room string, day int, s Span) error {
	key := roomDay{room, day}
	at := slices.Index(c.booked[key], s)
	if at < 0 {
		return fmt.Errorf("%s, %v: %w", room, s, ErrNoBooking)
	}
	c.booked[key] = slices.Delete(c.Bookings(room, day), at, at+1)
	return nil
}

// Move gives a booking another time on the same day.
func (c *Calendar) Move(room string, day int, from, to Span) error {
	key := roomDay{room, day}
	before := c.booked[key]
	if err := c.Cancel(room, day, from); err != nil {
		return err
	}
	if err := c.Book(room, day, to); err != nil {
		c.booked[key] = before
		return err
	}
	return nil
}
