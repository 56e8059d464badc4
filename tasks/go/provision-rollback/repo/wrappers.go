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
	for attempt := 1; ; attempt++ {
		err := r.Step.Run(ctx)
		if err == nil || attempt >= r.attempts || isPermanent(err) || ctx.Err() != nil {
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
	return w.Step.Run(ctx)
}
