package provision

import "context"

type retry struct {
	Step
	attempts int
}

// Retry runs step until it succeeds, at most that many times.
func Retry(attempts int, step Step) Step {
	return &retry{Step: step, attempts: attempts}
}

func (r *retry) Run(ctx context.Context) error {
	l := scopeOf(ctx).ledger
	before := len(l.complete)
	for attempt := 1; ; attempt++ {
		err := perform(ctx, r.Step)
		if err == nil {
			return nil
		}
		rollBack(ctx, before)
		if attempt >= r.attempts || isPermanent(err) || ctx.Err() != nil || len(l.failures) > 0 {
			return err
		}
	}
}

type when struct {
	Step
	condition func(context.Context) bool
}

// When runs step only if condition holds at that moment.
func When(condition func(context.Context) bool, step Step) Step {
	return &when{Step: step, condition: condition}
}

func (w *when) Run(ctx context.Context) error {
	if !w.condition(ctx) {
		return nil
	}
	return perform(ctx, w.Step)
}
