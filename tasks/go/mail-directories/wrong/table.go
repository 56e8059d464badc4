package mailroute

import (
	"fmt"
	"strings"
)

// Table maps addresses to their targets.
type Table struct {
	entries map[string]string
}

// ParseTable reads the format that the README describes.
func ParseTable(text string) (*Table, error) {
	t := &Table{entries: map[string]string{}}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		key, targets, ok := strings.Cut(line, ":")
		if !ok {
			return nil, fmt.Errorf("line %d has no colon", i+1)
		}
		t.entries[strings.ToLower(strings.TrimSpace(key))] = targets
	}
	return t, nil
}

// Lookup returns the targets of key, or ErrNoEntry.
func (t *Table) Lookup(key string) ([]string, error) {
	targets, ok := t.entries[key]
	if !ok {
		return nil, ErrNoEntry
	}
	return strings.Fields(strings.ReplaceAll(targets, ",", " ")), nil
}
