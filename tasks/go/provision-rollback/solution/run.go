package provision

import (
	"context"
	"errors"
	"path"
)

// scope is where in which run a step is. It travels in the context.
type scope struct {
	path    string
	observe func(Event)
	ledger  *ledger
}

type scopeKey struct{}

func scopeOf(ctx context.Context) scope {
	return ctx.Value(scopeKey{}).(scope)
}

// Run runs a plan, and tells observe, which may be nil, how it goes.
// A run that fails is rolled back.
func Run(ctx context.Context, plan Step, observe func(Event)) error {
	if observe == nil {
		observe = func(Event) {}
	}
	s := scope{observe: observe, ledger: &ledger{}}
	ctx = context.WithValue(ctx, scopeKey{}, s)
	err := runChild(ctx, plan)
	if err == nil {
		return nil
	}
	rollBack(ctx, 0)
	return s.ledger.explain(err)
}

// runChild runs step one level below the scope in ctx.
func runChild(ctx context.Context, step Step) error {
	s := scopeOf(ctx)
	s.path = path.Join(s.path, step.Name())
	if err := ctx.Err(); err != nil {
		return &StepError{Path: s.path, Err: err}
	}

	s.observe(Event{Kind: Started, Path: s.path})
	err := perform(context.WithValue(ctx, scopeKey{}, s), step)
	if err == nil {
		s.observe(Event{Kind: Done, Path: s.path})
		return nil
	}
	s.observe(Event{Kind: Failed, Path: s.path, Err: err})
	if inner := new(*StepError); errors.As(err, inner) {
		return err
	}
	return &StepError{Path: s.path, Err: err}
}
