package provision_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"provision"
)

var errBoom = errors.New("boom")

// counted makes a step that counts its runs and returns err.
func counted(name string, runs *int, err error) provision.Step {
	return provision.Func(name, func(context.Context) error {
		*runs++
		return err
	})
}

func TestGroupStopsAtTheFirstFailure(t *testing.T) {
	var runs int
	var events []string
	plan := provision.Group("t", counted("a", &runs, nil), counted("b", &runs, errBoom), counted("c", &runs, nil))
	err := provision.Run(t.Context(), plan, func(e provision.Event) { events = append(events, string(e.Kind)+" "+e.Path) })

	var failure *provision.StepError
	if !errors.Is(err, errBoom) || !errors.As(err, &failure) || failure.Path != "t/b" || runs != 2 {
		t.Fatalf("got %v after %d runs", err, runs)
	}
	want := []string{"started t", "started t/a", "done t/a", "started t/b", "failed t/b", "failed t"}
	if !slices.Equal(events, want) {
		t.Fatalf("got %q", events)
	}
}

func TestRetryGivesUp(t *testing.T) {
	for want, cause := range map[int]error{3: errBoom, 1: provision.Permanent(errBoom)} {
		var runs int
		err := provision.Run(t.Context(), provision.Retry(3, counted("a", &runs, cause)), nil)
		if err == nil || runs != want {
			t.Fatalf("got %v after %d runs, want %d", err, runs, want)
		}
	}
}

func TestWhenSkips(t *testing.T) {
	var runs int
	plan := provision.When(func(context.Context) bool { return false }, counted("a", &runs, errBoom))
	if err := provision.Run(t.Context(), plan, nil); err != nil || runs != 0 {
		t.Fatalf("got %v after %d runs", err, runs)
	}
}

func TestNothingStartsAfterCancellation(t *testing.T) {
	var runs int
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stop := provision.Func("stop", func(context.Context) error { cancel(); return nil })
	err := provision.Run(ctx, provision.Group("t", stop, counted("a", &runs, nil)), nil)
	if !errors.Is(err, context.Canceled) || runs != 0 {
		t.Fatalf("got %v after %d runs", err, runs)
	}
}
