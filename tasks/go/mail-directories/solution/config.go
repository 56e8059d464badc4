package mailroute

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Config is what a Router goes by.
type Config struct {
	Domains   []string
	Mailboxes []string
	Aliases   Directory
	Overrides Directory
}

// Load reads a Config from the files in folder.
func Load(folder fs.FS) (cfg Config, err error) {
	if cfg.Domains, err = loadList(folder, "domains"); err != nil {
		return Config{}, err
	}
	if cfg.Mailboxes, err = loadList(folder, "mailboxes"); err != nil {
		return Config{}, err
	}
	if cfg.Aliases, err = loadTable(folder, "aliases"); err != nil {
		return Config{}, err
	}
	if cfg.Overrides, err = loadTable(folder, "overrides"); err != nil {
		return Config{}, err
	}
	return cfg, nil
}

func loadList(folder fs.FS, name string) ([]string, error) {
	text, err := fs.ReadFile(folder, name)
	return strings.Fields(string(text)), err
}

func loadTable(folder fs.FS, name string) (Directory, error) {
	text, err := fs.ReadFile(folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	table, err := ParseTable(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return table, nil
}
