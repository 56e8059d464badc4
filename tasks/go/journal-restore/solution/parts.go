package journal

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// parts reads the parts of a journal as one stream.
type parts struct {
	folder fs.FS
	names  []string // Those not yet finished. The first may be open.
	file   fs.File
	data   io.Reader
}

func findParts(folder fs.FS) (*parts, error) {
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return nil, err
	}
	p := &parts{folder: folder}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			p.names = append(p.names, entry.Name())
		}
	}
	if len(p.names) == 0 {
		return nil, errors.New("journal: the folder has no parts")
	}
	return p, nil
}

func (p *parts) Read(buf []byte) (int, error) {
	for len(p.names) > 0 {
		name := p.names[0]
		if p.file == nil {
			if err := p.open(name); err != nil {
				return 0, fmt.Errorf("%s: %w", name, err)
			}
		}
		n, err := p.data.Read(buf)
		if err == io.EOF {
			p.close()
			p.names = p.names[1:]
			if n > 0 {
				return n, nil
			}
			continue
		}
		if err != nil {
			return n, fmt.Errorf("%s: %w", name, err)
		}
		return n, nil
	}
	return 0, io.EOF
}

func (p *parts) open(name string) error {
	file, err := p.folder.Open(name)
	if err != nil {
		return err
	}
	var data io.Reader = file
	if strings.HasSuffix(name, ".gz") {
		if data, err = gzip.NewReader(file); err != nil {
			file.Close()
			return err
		}
	}
	p.file, p.data = file, data
	return nil
}

func (p *parts) close() {
	if p.file != nil {
		p.file.Close()
		p.file, p.data = nil, nil
	}
}
