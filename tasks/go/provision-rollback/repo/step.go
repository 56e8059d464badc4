// Package provision runs the steps that set up a tenant.
package provision

import "context"

// Step is one piece of a plan.
type Step interface {
	Name() string
	Run(ctx context.Context) error
}

type funcStep struct {
	name string
	run  func(context.Context) error
}

// Func makes a step from a function.
func Func(name string, run func(context.Context) error) Step {
	return funcStep{name, run}
}

func (f funcStep) Name() string { return f.name }

func (f funcStep) Run(ctx context.Context) error { return f.run(ctx) }
