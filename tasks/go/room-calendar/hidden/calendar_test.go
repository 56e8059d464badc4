package hidden

import (
	"errors"
	"slices"
	"testing"

	"rooms"
)

func at(from, to int) rooms.Span { return rooms.Span{From: from * 60, To: to * 60} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got []rooms.Span, want ...rooms.Span) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// library has one room, open from 8 to 20, with these bookings on day 1.
func library(t *testing.T, bookings ...rooms.Span) *rooms.Calendar {
	t.Helper()
	cal := rooms.New()
	must(t, cal.AddRoom("library", []rooms.Span{at(8, 20)}))
	for _, s := range bookings {
		must(t, cal.Book("library", 1, s))
	}
	return cal
}

// eachSize calls check with one to five bookings that don't touch, from 10:00 on.
func eachSize(check func(bookings []rooms.Span)) {
	for n := 1; n <= 5; n++ {
		check([]rooms.Span{at(10, 11), at(12, 13), at(14, 15), at(16, 17), at(18, 19)}[:n:n])
	}
}

func TestBackToBackBookingsStaySeparate(t *testing.T) {
	cal := library(t, at(9, 10), at(10, 11))
	expect(t, cal.Free("library", 1), at(8, 9), at(11, 20))
	expect(t, cal.Bookings("library", 1), at(9, 10), at(10, 11))
	must(t, cal.Cancel("library", 1, at(9, 10)))
	expect(t, cal.Free("library", 1), at(8, 10), at(11, 20))
}

func TestClosureNeverBecomesABooking(t *testing.T) {
	eachSize(func(bookings []rooms.Span) {
		cal := library(t, bookings...)
		must(t, cal.Close(1, at(8, 9)))
		cal.Free("library", 1)
		expect(t, cal.Bookings("library", 1), bookings...)
	})
}

func TestFindLeavesOpeningHoursAlone(t *testing.T) {
	cal := library(t)
	must(t, cal.AddRoom("attic", []rooms.Span{at(9, 12), at(13, 17)}))
	for _, names := range [][]string{{"library"}, {"attic", "library"}} {
		if got, ok := cal.Find(1, 15*60, 60, names...); !ok || got != at(15, 16) {
			t.Fatalf("%v: got %v, %v", names, got, ok)
		}
	}
	expect(t, cal.Hours("library"), at(8, 20))
	expect(t, cal.Free("attic", 2), at(9, 12), at(13, 17))
	must(t, cal.Book("library", 2, at(8, 9)))
}

func TestRefusedMoveChangesNothing(t *testing.T) {
	eachSize(func(bookings []rooms.Span) {
		for _, from := range bookings {
			cal := library(t, bookings...)
			if err := cal.Move("library", 1, from, at(6, 9)); !errors.Is(err, rooms.ErrUnavailable) {
				t.Fatalf("got %v", err)
			}
			expect(t, cal.Bookings("library", 1), bookings...)
		}
	})
}

func TestRefusedMoveKeepsABookingThatCouldNotBeMadeAgain(t *testing.T) {
	cal := library(t, at(9, 10), at(12, 13))
	must(t, cal.Close(1, at(8, 11)))
	if err := cal.Move("library", 1, at(9, 10), at(12, 14)); !errors.Is(err, rooms.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
	expect(t, cal.Bookings("library", 1), at(9, 10), at(12, 13))
}

func TestMoveMayOverlapItsOldTime(t *testing.T) {
	cal := library(t, at(9, 11), at(12, 13))
	must(t, cal.Move("library", 1, at(9, 11), at(10, 12)))
	expect(t, cal.Bookings("library", 1), at(10, 12), at(12, 13))
}

func TestDraftAndOriginalKeepTheirOwnBookings(t *testing.T) {
	changes := []func(*rooms.Calendar) error{
		func(c *rooms.Calendar) error { return c.Book("library", 1, at(8, 9)) },
		func(c *rooms.Calendar) error { return c.Cancel("library", 1, at(10, 11)) },
		func(c *rooms.Calendar) error { return c.Move("library", 1, at(10, 11), at(19, 20)) },
	}
	eachSize(func(bookings []rooms.Span) {
		for _, change := range changes {
			cal := library(t, bookings...)
			must(t, change(cal.Draft()))
			expect(t, cal.Bookings("library", 1), bookings...)

			draft := cal.Draft()
			nested := draft.Draft()
			must(t, change(cal))
			expect(t, draft.Bookings("library", 1), bookings...)
			must(t, change(draft))
			expect(t, nested.Bookings("library", 1), bookings...)
		}
	})
}

func TestDraftAndOriginalKeepTheirOwnClosures(t *testing.T) {
	for n := 1; n <= 7; n++ {
		cal := library(t)
		for i := range n {
			must(t, cal.Close(1, at(8+i, 9+i)))
		}
		draft := cal.Draft()
		must(t, cal.Close(1, at(19, 20)))
		must(t, draft.Close(1, at(17, 18)))
		expect(t, cal.Free("library", 1), at(8+n, 19))
		expect(t, draft.Free("library", 1), at(8+n, 17), at(18, 20))
	}
}

func TestHoursPassedInStayTheCallers(t *testing.T) {
	cal := rooms.New()
	hours := []rooms.Span{at(13, 17), at(9, 11), at(11, 12)}
	must(t, cal.AddRoom("attic", hours))
	expect(t, hours, at(13, 17), at(9, 11), at(11, 12))
	clear(hours)
	expect(t, cal.Hours("attic"), at(9, 12), at(13, 17))

	hours = []rooms.Span{at(9, 17)}
	must(t, cal.AddRoom("attic", hours))
	clear(hours)
	expect(t, cal.Hours("attic"), at(9, 17))
}

func TestEditingAnAnswerLeavesTheCalendarAlone(t *testing.T) {
	cal := library(t, at(9, 10))
	clear(cal.Hours("library"))
	clear(cal.Bookings("library", 1))
	clear(cal.Free("library", 1))
	clear(cal.Free("library", 2))
	expect(t, cal.Hours("library"), at(8, 20))
	expect(t, cal.Bookings("library", 1), at(9, 10))
	expect(t, cal.Free("library", 1), at(8, 9), at(10, 20))
}

func TestLaterChangesLeaveAnAnswerAlone(t *testing.T) {
	eachSize(func(bookings []rooms.Span) {
		cal := library(t, bookings...)
		list := cal.Bookings("library", 1)
		for _, s := range list {
			must(t, cal.Cancel("library", 1, s))
		}
		expect(t, list, bookings...)
		expect(t, cal.Bookings("library", 1))
	})
}
