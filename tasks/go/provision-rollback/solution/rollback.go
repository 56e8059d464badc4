package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Undoer is a Step whose work can be taken back.
type Undoer interface {
	Step
	Undo(ctx context.Context) error
}

type reversible struct {
	funcStep
	undo func(context.Context) error
}

// Reversible is Func with an Undo.
func Reversible(name string, run, undo func(context.Context) error) Step {
	return reversible{funcStep{name, run}, undo}
}

func (r reversible) Undo(ctx context.Context) error { return r.undo(ctx) }

// ledger is what one run has done, and what it has failed to take back.
type ledger struct {
	complete  []completion
	leftovers []string
	failures  []error
}

type completion struct {
	step Undoer
	path string
}

// perform runs step in the scope of ctx, and notes it if it can be undone.
func perform(ctx context.Context, step Step) error {
	err := step.Run(ctx)
	if undoer, ok := step.(Undoer); ok && err == nil {
		s := scopeOf(ctx)
		s.ledger.complete = append(s.ledger.complete, completion{undoer, s.path})
	}
	return err
}

// rollBack undoes all but the first keep of the run's complete steps.
func rollBack(ctx context.Context, keep int) {
	s := scopeOf(ctx)
	l := s.ledger
	ctx = context.WithoutCancel(ctx)
	for _, c := range slices.Backward(l.complete[keep:]) {
		if err := c.step.Undo(ctx); err != nil {
			l.leftovers = append(l.leftovers, c.path)
			l.failures = append(l.failures, fmt.Errorf("undoing %s: %w", c.path, err))
			s.observe(Event{Kind: UndoFailed, Path: c.path, Err: err})
		} else {
			s.observe(Event{Kind: Undone, Path: c.path})
		}
	}
	l.complete = l.complete[:keep]
}

// explain adds the failed undos, if any, to the error that ended the run.
func (l *ledger) explain(cause error) error {
	if len(l.failures) == 0 {
		return cause
	}
	return &rollbackError{errors.Join(cause, errors.Join(l.failures...)), l.leftovers}
}

type rollbackError struct {
	error
	leftovers []string
}

func (e *rollbackError) Unwrap() error { return e.error }

// Leftovers returns the paths of the steps whose Undo failed, in the order they were tried.
func Leftovers(err error) []string {
	var failure *rollbackError
	if !errors.As(err, &failure) {
		return nil
	}
	return slices.Clone(failure.leftovers)
}
