package rooms

import "slices"

// Hours returns a room's opening hours.
func (c *Calendar) Hours(room string) []Span {
	return slices.Clone(c.hours[room])
}

// Bookings returns a room's bookings on one day.
func (c *Calendar) Bookings(room string, day int) []Span {
	return slices.Clone(c.booked[roomDay{room, day}])
}

// Free returns the time in which a room can be booked.
func (c *Calendar) Free(room string, day int) []Span {
	busy := append(c.Bookings(room, day), c.closed[day]...)
	return subtract(c.Hours(room), join(busy))
}

// Find returns the earliest span of that many minutes in which all the rooms are free.
func (c *Calendar) Find(day, notBefore, minutes int, rooms ...string) (Span, bool) {
	if len(rooms) == 0 || minutes <= 0 {
		return Span{}, false
	}
	common := since(c.Free(rooms[0], day), notBefore)
	for _, room := range rooms[1:] {
		common = intersect(common, c.Free(room, day))
	}
	for _, s := range common {
		if s.To-s.From >= minutes {
			return Span{s.From, s.From + minutes}, true
		}
	}
	return Span{}, false
}
