package hidden

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	p "provision"
)

var (
	errBoom  = errors.New("boom")
	errStuck = errors.New("stuck")
	errBusy  = errors.New("busy")
)

type tenantKey struct{}

// diary has "+a" for each run of step a that succeeded, "!a" for each that failed, and "-a" for each Undo.
type diary struct{ lines []string }

func (d *diary) note(line string) { d.lines = append(d.lines, line) }

func (d *diary) expect(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(d.lines, " "); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

// step's runs return the results in turn, and then nil.
func (d *diary) step(name string, results ...error) p.Step { return d.stuck(name, nil, results...) }

// stuck is like step, and its Undo returns undoErr.
func (d *diary) stuck(name string, undoErr error, results ...error) p.Step {
	return p.Reversible(name, func(context.Context) (err error) {
		if len(results) > 0 {
			err, results = results[0], results[1:]
		}
		if err != nil {
			d.note("!" + name)
		} else {
			d.note("+" + name)
		}
		return err
	}, func(context.Context) error {
		d.note("-" + name)
		return undoErr
	})
}

// bucket is an Undoer of a team's own. Its slice makes it a type that can't be compared.
type bucket struct {
	d       *diary
	regions []string
}

var _ p.Undoer = bucket{}

func (b bucket) Name() string               { return "bucket" }
func (b bucket) Run(context.Context) error  { b.d.note("+bucket"); return nil }
func (b bucket) Undo(context.Context) error { b.d.note("-bucket"); return nil }

func always(context.Context) bool   { return true }
func nothing(context.Context) error { return nil }

func expectFailure(t *testing.T, err error, path string, causes ...error) {
	t.Helper()
	err = fmt.Errorf("tenant 7: %w", err)
	var failure *p.StepError
	if !errors.As(err, &failure) || failure.Path != path {
		t.Fatalf("%v: got %+v, want a StepError for %s", err, failure, path)
	}
	for _, cause := range causes {
		if !errors.Is(err, cause) {
			t.Fatalf("errors.Is does not find %q in %q", cause, err)
		}
	}
}

func expectLeftovers(t *testing.T, err error, want ...string) {
	t.Helper()
	for _, err := range []error{err, fmt.Errorf("tenant 7: %w", err)} {
		if got := p.Leftovers(err); !slices.Equal(got, want) {
			t.Fatalf("leftovers: got %q, want %q", got, want)
		}
	}
}

func TestCompleteStepsAreUndoneNewestFirst(t *testing.T) {
	d := &diary{}
	err := p.Run(t.Context(), p.Group("t",
		d.step("a"),
		p.Group("g", d.step("b"), p.Func("plain", nothing), bucket{d: d}),
		p.Group("h", d.step("c"), d.step("x", errBoom), d.step("never")),
	), nil)
	d.expect(t, "+a +b +bucket +c !x -c -bucket -b -a")
	expectFailure(t, err, "t/h/x", errBoom)
	expectLeftovers(t, err)
}

func TestSuccessUndoesNothing(t *testing.T) {
	d := &diary{}
	if err := p.Run(t.Context(), p.Group("t", d.step("a"), p.Retry(2, d.step("b"))), nil); err != nil {
		t.Fatal(err)
	}
	d.expect(t, "+a +b")
	expectLeftovers(t, nil)
	expectLeftovers(t, errBoom)
}

func TestWrappedStepsAreUndone(t *testing.T) {
	d := &diary{}
	p.Run(t.Context(), p.Group("t",
		p.Retry(2, d.step("a", errBusy)),
		p.When(always, bucket{d: d}),
		p.When(always, p.Retry(2, p.When(always, p.Group("g", d.step("b"))))),
		d.step("x", errBoom),
	), nil)
	d.expect(t, "!a +a +bucket +b !x -b -bucket -a")
}

func TestWhatRanDecidesWhatIsUndone(t *testing.T) {
	d, exists := &diary{}, false
	p.Run(t.Context(), p.Group("t",
		p.When(func(context.Context) bool { return !exists }, d.step("create")),
		p.When(func(context.Context) bool { return exists }, d.step("upgrade")),
		p.Func("flip", func(context.Context) error { exists = true; return nil }),
		d.step("x", errBoom),
	), nil)
	d.expect(t, "+create !x -create")
}

func TestStepUsedTwiceIsUndoneTwice(t *testing.T) {
	d := &diary{}
	shared := p.Group("g", d.step("a"))
	p.Run(t.Context(), p.Group("t", shared, d.step("b"), shared, d.step("x", errBoom)), nil)
	d.expect(t, "+a +b +a !x -a -b -a")
}

func TestCancelledRunIsUndoneWithALiveContext(t *testing.T) {
	// The deadline is never reached. It is there to be inherited, or not.
	deadline := time.Now().Add(1000 * time.Hour)
	ctx, cancel := context.WithDeadline(context.WithValue(t.Context(), tenantKey{}, 7), deadline)
	defer cancel()
	d := &diary{}
	last := p.Reversible("last", func(context.Context) error { cancel(); return nil }, func(ctx context.Context) error {
		d.note("-last")
		if got, _ := ctx.Deadline(); ctx.Err() != nil || got.Equal(deadline) || ctx.Value(tenantKey{}) != 7 {
			t.Errorf("Undo's context: error %v, deadline %v, tenant %v", ctx.Err(), got, ctx.Value(tenantKey{}))
		}
		return nil
	})
	err := p.Run(ctx, p.Group("t", d.step("a"), p.Retry(3, p.Group("g", last, d.step("never")))), nil)
	d.expect(t, "+a -last -a")
	expectFailure(t, err, "t/g/never", context.Canceled)
}

func TestEachAttemptStartsClean(t *testing.T) {
	d := &diary{}
	p.Run(t.Context(), p.Group("t",
		d.step("a"),
		p.Retry(3, p.Group("g", d.step("b"), d.step("c"), d.step("flaky", errBusy))),
		d.step("x", errBoom),
	), nil)
	d.expect(t, "+a +b +c !flaky -c -b +b +c +flaky !x -flaky -c -b -a")
}

func TestLastAttemptIsUndoneOnce(t *testing.T) {
	d := &diary{}
	err := p.Run(t.Context(), p.Retry(2, p.Group("g", d.step("a"), d.step("x", errBusy, errBoom))), nil)
	d.expect(t, "+a !x -a +a !x -a")
	expectFailure(t, err, "g/x", errBoom)
}

func TestPermanentErrorIsStillFound(t *testing.T) {
	d := &diary{}
	err := p.Run(t.Context(), p.Retry(3, p.Group("g", d.step("a"), d.step("x", p.Permanent(errBoom)))), nil)
	d.expect(t, "+a !x -a")
	expectFailure(t, err, "g/x", errBoom)
}

func TestFailedUndoDoesNotStopTheRest(t *testing.T) {
	d := &diary{}
	err := p.Run(t.Context(), p.Group("t",
		d.step("a"),
		p.Group("g", d.stuck("b", errBusy)),
		p.Group("h", d.step("c"), d.stuck("e", errStuck), d.step("x", errBoom)),
	), nil)
	d.expect(t, "+a +b +c +e !x -e -c -b -a")
	expectFailure(t, err, "t/h/x", errBoom, errStuck, errBusy)
	expectLeftovers(t, err, "t/h/e", "t/g/b")
}

func TestFailedUndoEndsEveryRetry(t *testing.T) {
	d := &diary{}
	err := p.Run(t.Context(), p.Retry(3, p.Group("t",
		d.stuck("a", errBusy),
		p.Retry(3, p.Group("g", d.stuck("b", errStuck), d.step("x", errBoom))),
	)), nil)
	d.expect(t, "+a +b !x -b -a")
	expectFailure(t, err, "t/g/x", errBoom, errStuck, errBusy)
	expectLeftovers(t, err, "t/g/b", "t/a")
}

func TestObserverHearsOfEachUndo(t *testing.T) {
	d, heard := &diary{}, &diary{}
	p.Run(t.Context(), p.Group("t",
		p.Group("g", p.Retry(2, d.step("a")), p.Func("plain", nothing)),
		p.When(always, d.stuck("b", errStuck)),
		d.step("x", errBoom),
	), func(e p.Event) {
		switch {
		case e.Kind == p.Undone:
			heard.note("undone:" + e.Path)
		case e.Kind == p.UndoFailed && errors.Is(e.Err, errStuck):
			heard.note("stuck:" + e.Path)
		case e.Kind == p.Started:
			heard.note(e.Path)
		}
	})
	heard.expect(t, "t t/g t/g/a t/g/plain t/b t/x stuck:t/b undone:t/g/a")
}

func TestOverlappingRunsOfOnePlanAreSeparate(t *testing.T) {
	d := &diary{}
	tenant := func(ctx context.Context) string { return fmt.Sprint(ctx.Value(tenantKey{})) }
	step := func(name string) p.Step {
		return p.Reversible(name,
			func(ctx context.Context) error { d.note("+" + name + tenant(ctx)); return nil },
			func(ctx context.Context) error { d.note("-" + name + tenant(ctx)); return nil })
	}
	var plan p.Step
	run := func(id int) error { return p.Run(context.WithValue(t.Context(), tenantKey{}, id), plan, nil) }
	plan = p.Group("t",
		p.Group("g", step("a"), p.When(func(ctx context.Context) bool { return tenant(ctx) == "1" }, step("b"))),
		// All of tenant 2's run happens while tenant 1's is in this step.
		p.Func("x", func(ctx context.Context) error {
			if tenant(ctx) == "2" {
				return nil
			}
			if err := run(2); err != nil {
				t.Error(err)
			}
			return errBoom
		}),
	)
	run(1)
	d.expect(t, "+a1 +b1 +a2 -b1 -a1")
}
