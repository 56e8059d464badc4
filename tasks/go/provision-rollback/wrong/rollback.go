package provision

import (
	"context"
	"errors"
	"path"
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

type undoError struct {
	path string
	err  error
}

func (e *undoError) Error() string { return "undoing " + e.path + ": " + e.err.Error() }

func (e *undoError) Unwrap() error { return e.err }

// undoAll undoes steps, which are one level below the scope in ctx, newest first.
func undoAll(ctx context.Context, steps []Step) error {
	var failures []error
	for _, step := range slices.Backward(steps) {
		s := scopeOf(ctx)
		s.path = path.Join(s.path, step.Name())
		failures = append(failures, undo(context.WithValue(context.WithoutCancel(ctx), scopeKey{}, s), step))
	}
	return errors.Join(failures...)
}

func undo(ctx context.Context, step Step) error {
	s := scopeOf(ctx)
	switch step := step.(type) {
	case *group:
		return undoAll(ctx, step.steps)
	case *retry:
		return undo(ctx, step.Step)
	case *when:
		if step.condition(ctx) {
			return undo(ctx, step.Step)
		}
	case Undoer:
		if err := step.Undo(ctx); err != nil {
			s.observe(Event{Kind: UndoFailed, Path: s.path, Err: err})
			return Permanent(&undoError{s.path, err})
		}
		s.observe(Event{Kind: Undone, Path: s.path})
	}
	return nil
}

// Leftovers returns the paths of the steps whose Undo failed, in the order they were tried.
func Leftovers(err error) (paths []string) {
	switch err := err.(type) {
	case *undoError:
		return []string{err.path}
	case permanentError:
		return Leftovers(err.error)
	case interface{ Unwrap() error }:
		return Leftovers(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			paths = append(paths, Leftovers(inner)...)
		}
	}
	return paths
}
