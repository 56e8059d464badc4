package provision

import (
	"context"
	"errors"
	"slices"
)

type group struct {
	name  string
	steps []Step
}

// Group runs steps in order, up to the first that fails.
func Group(name string, steps ...Step) Step {
	return &group{name: name, steps: slices.Clone(steps)}
}

func (g *group) Name() string { return g.name }

func (g *group) Run(ctx context.Context) error {
	for i, step := range g.steps {
		if err := runChild(ctx, step); err != nil {
			return errors.Join(err, undoAll(ctx, g.steps[:i]))
		}
	}
	return nil
}
