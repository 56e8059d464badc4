// Package mailroute decides who gets the mail for an address.
package mailroute

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Router routes addresses by one Config.
type Router struct {
	domains   map[string]bool
	mailboxes map[string]bool
	tables    []Directory // In order of precedence.
}

// New returns a Router that goes by cfg.
func New(cfg Config) *Router {
	r := &Router{domains: setOf(cfg.Domains), mailboxes: setOf(cfg.Mailboxes)}
	for _, table := range []Directory{cfg.Overrides, cfg.Aliases} {
		if table != nil {
			r.tables = append(r.tables, table)
		}
	}
	return r
}

// Resolve returns the recipients of mail for address.
func (r *Router) Resolve(address string) ([]string, error) {
	address = strings.ToLower(address)
	if _, domain, ok := split(address); ok && !r.domains[domain] {
		return nil, &Bounce{553, address, "not our domain"}
	}
	recipients, err := r.route(address, nil)
	slices.Sort(recipients)
	return slices.Compact(recipients), err
}

// route finds the recipients of an address that was reached through those in trail.
func (r *Router) route(address string, trail []string) ([]string, error) {
	_, domain, ok := split(address)
	if !ok {
		return nil, &Bounce{501, address, "not an address"}
	}
	if !r.domains[domain] {
		return []string{address}, nil
	}
	base := untagged(address)
	if slices.Contains(trail, address) {
		if r.mailboxes[base] {
			return []string{base}, nil
		}
		return nil, &Bounce{554, address, "alias loop"}
	}

	targets, err := r.entry(address)
	if err == ErrNoEntry && base != address {
		targets, err = r.entry(base)
	}
	if err == ErrNoEntry && r.mailboxes[base] {
		return []string{base}, nil
	}
	if err == ErrNoEntry {
		targets, err = r.entry("@" + domain)
	}
	if err == ErrNoEntry {
		return nil, &Bounce{550, address, "no such user"}
	}
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		return nil, &Bounce{551, address, "retired"}
	}
	return r.expand(targets, append(trail, address))
}

// expand routes each of an entry's targets.
func (r *Router) expand(targets, trail []string) ([]string, error) {
	var all []string
	var first error
	slices.Sort(lower(targets))
	for _, target := range targets {
		recipients, err := r.route(target, trail)
		if first == nil {
			first = err
		}
		all = append(all, recipients...)
	}
	if len(all) > 0 {
		first = nil
	}
	return all, first
}

// entry returns ErrNoEntry itself, unwrapped, if no directory has key.
func (r *Router) entry(key string) ([]string, error) {
	for _, table := range r.tables {
		targets, err := table.Lookup(key)
		if err == nil {
			return targets, nil
		}
		if !errors.Is(err, ErrNoEntry) {
			return nil, fmt.Errorf("looking up %s: %w", key, err)
		}
	}
	return nil, ErrNoEntry
}
