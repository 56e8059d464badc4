package provision

import (
	"context"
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
	for _, step := range g.steps {
		if err := runChild(ctx, step); err != nil {
			return err
		}
	}
	return nil
}
