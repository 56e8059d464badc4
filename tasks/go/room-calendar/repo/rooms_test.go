package rooms_test

import (
	"errors"
	"slices"
	"testing"

	"rooms"
)

func at(from, to int) rooms.Span { return rooms.Span{From: from * 60, To: to * 60} }

func office() *rooms.Calendar {
	cal := rooms.New()
	cal.AddRoom("library", []rooms.Span{at(8, 18)})
	cal.AddRoom("attic", []rooms.Span{at(13, 17), at(9, 11), at(11, 12)})
	return cal
}

func expect(t *testing.T, got []rooms.Span, want ...rooms.Span) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestHoursAreJoined(t *testing.T) {
	expect(t, office().Hours("attic"), at(9, 12), at(13, 17))
}

func TestFreeLeavesOutBookingsAndClosures(t *testing.T) {
	cal := office()
	cal.Book("library", 1, at(9, 10))
	cal.Close(1, at(16, 20))
	expect(t, cal.Free("library", 1), at(8, 9), at(10, 16))
	expect(t, cal.Free("library", 2), at(8, 18))
}

func TestTimeIsBookedOnce(t *testing.T) {
	cal := office()
	cal.Book("library", 1, at(9, 11))
	if err := cal.Book("library", 1, at(10, 12)); !errors.Is(err, rooms.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
}

func TestCancelAndMove(t *testing.T) {
	cal := office()
	cal.Book("library", 1, at(14, 15))
	cal.Book("library", 1, at(9, 11))
	cal.Move("library", 1, at(9, 11), at(10, 12))
	expect(t, cal.Bookings("library", 1), at(10, 12), at(14, 15))
	cal.Cancel("library", 1, at(10, 12))
	expect(t, cal.Bookings("library", 1), at(14, 15))
}

func TestFindSuitsEveryRoom(t *testing.T) {
	cal := office()
	cal.Book("library", 1, at(13, 14))
	if got, ok := cal.Find(1, 11*60, 120, "library", "attic"); !ok || got != at(14, 16) {
		t.Fatalf("got %v, %v", got, ok)
	}
}

func TestDraftKeepsItsBookingsToItself(t *testing.T) {
	cal := office()
	cal.Draft().Book("library", 1, at(9, 10))
	expect(t, cal.Bookings("library", 1))
}
