// Package mailroute decides who gets the mail for an address.
package mailroute

import (
	"slices"
	"strings"
)

// Router routes addresses by one Config.
type Router struct {
	domains   map[string]bool
	mailboxes map[string]bool
	tables    []*Table // In order of precedence.
}

// New returns a Router that goes by cfg.
func New(cfg Config) *Router {
	r := &Router{domains: setOf(cfg.Domains), mailboxes: setOf(cfg.Mailboxes)}
	for _, table := range []*Table{cfg.Overrides, cfg.Aliases} {
		if table != nil {
			r.tables = append(r.tables, table)
		}
	}
	return r
}

// Resolve returns the recipients of mail for address.
func (r *Router) Resolve(address string) ([]string, *Bounce) {
	address = strings.ToLower(address)
	if _, domain, ok := split(address); ok && !r.domains[domain] {
		return nil, &Bounce{553, address, "not our domain"}
	}
	recipients, bounce := r.route(address, nil)
	slices.Sort(recipients)
	return slices.Compact(recipients), bounce
}

// route finds the recipients of an address that was reached through those in trail.
func (r *Router) route(address string, trail []string) ([]string, *Bounce) {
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

	targets, found := r.entry(address)
	if !found && base != address {
		targets, found = r.entry(base)
	}
	if !found && r.mailboxes[base] {
		return []string{base}, nil
	}
	if !found {
		targets, found = r.entry("@" + domain)
	}
	if !found {
		return nil, &Bounce{550, address, "no such user"}
	}
	if len(targets) == 0 {
		return nil, &Bounce{551, address, "retired"}
	}
	return r.expand(targets, append(trail, address))
}

// expand routes each of an entry's targets.
func (r *Router) expand(targets, trail []string) ([]string, *Bounce) {
	var all []string
	var first *Bounce
	slices.Sort(lower(targets))
	for _, target := range targets {
		recipients, bounce := r.route(target, trail)
		if first == nil {
			first = bounce
		}
		all = append(all, recipients...)
	}
	if len(all) > 0 {
		first = nil
	}
	return all, first
}

func (r *Router) entry(key string) ([]string, bool) {
	for _, table := range r.tables {
		if targets, ok := table.Lookup(key); ok {
			return targets, true
		}
	}
	return nil, false
}
