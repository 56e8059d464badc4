package hidden

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"journal"
)

// sample is a journal in which each commit adds one key.
type sample struct {
	data    []byte
	want    map[string]string
	between map[int]bool // The offsets at which no record is unfinished.
	commits []int        // The offset after each commit.
}

func newSample(keys, valueSize int) sample {
	var out bytes.Buffer
	w := journal.NewWriter(&out)
	s := sample{want: map[string]string{}, between: map[int]bool{0: true}}
	for i := range keys {
		key, value := fmt.Sprint("key", i), strings.Repeat(string(rune('a'+i%26)), valueSize)
		s.want[key] = value
		w.Put(key, value)
		s.between[out.Len()] = true
		w.Commit()
		s.between[out.Len()] = true
		s.commits = append(s.commits, out.Len())
	}
	s.data = out.Bytes()
	return s
}

func (s sample) mustRestore(t *testing.T, what string, folder fs.FS) {
	t.Helper()
	state, err := journal.Restore(folder)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if state.Torn || state.Commits != len(s.commits) || !maps.Equal(state.Data, s.want) {
		t.Fatalf("%s: %d of %d commits, torn: %v", what, state.Commits, len(s.commits), state.Torn)
	}
}

func mustFail(t *testing.T, what string, folder fs.FS, part string) error {
	t.Helper()
	state, err := journal.Restore(folder)
	if err == nil || state != nil {
		t.Fatalf("%s: got %+v, %v; want only an error", what, state, err)
	}
	if !strings.Contains(err.Error(), part) {
		t.Fatalf("%s: %q does not name %s", what, err, part)
	}
	return err
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Write(data)
	w.Close()
	return out.Bytes()
}

// store serves each part through wrap, and counts those that are open.
type store struct {
	files      fstest.MapFS
	wrap       func(name string, r io.Reader) io.Reader
	missing    string
	open, peak int
}

type download struct {
	fs.File
	body  io.Reader
	store *store
	done  bool
}

func (s *store) Open(name string) (fs.File, error) {
	if name == s.missing {
		return nil, fs.ErrPermission
	}
	file, err := s.files.Open(name)
	if err != nil || name == "." {
		return file, err
	}
	s.open++
	s.peak = max(s.peak, s.open)
	d := &download{File: file, body: file, store: s}
	if s.wrap != nil {
		d.body = s.wrap(name, file)
	}
	return d, nil
}

func (d *download) Read(buf []byte) (int, error) { return d.body.Read(buf) }

func (d *download) Close() error {
	if !d.done {
		d.done = true
		d.store.open--
	}
	return nil
}

func failAfter(r io.Reader, n int, err error) io.Reader {
	return io.MultiReader(io.LimitReader(r, int64(n)), iotest.ErrReader(err))
}

// hesitant has nothing to give at every other call.
type hesitant struct {
	io.Reader
	ready bool
}

func (h *hesitant) Read(buf []byte) (int, error) {
	if h.ready = !h.ready; h.ready {
		return 0, nil
	}
	return h.Reader.Read(buf)
}

var lawfulReaders = map[string]func(io.Reader) io.Reader{
	"one byte at a time": iotest.OneByteReader,
	"half at a time":     iotest.HalfReader,
	"data with its EOF":  iotest.DataErrReader,
	"empty reads":        func(r io.Reader) io.Reader { return &hesitant{Reader: iotest.HalfReader(r)} },
}

var failures = []error{
	errors.New("connection reset"),
	io.ErrUnexpectedEOF, // What net/http gives for a body that is cut off.
	fmt.Errorf("connection lost: %w", io.EOF),
}

func drain(src io.Reader) (int, error) {
	r := journal.NewReader(src)
	for n := 0; ; n++ {
		if _, err := r.Next(); err != nil {
			return n, err
		}
	}
}

func TestLargeArchiveRestoresInFull(t *testing.T) {
	s := newSample(900, 301)
	s.mustRestore(t, "archive", fstest.MapFS{
		"part-1.gz": {Data: zipped(s.data[:100_000])},
		"part-2.gz": {Data: zipped(s.data[100_000:200_000])},
		"part-3":    {Data: s.data[200_000:]},
	})
}

func TestPartsMayBeCutAtAnyByte(t *testing.T) {
	s := newSample(2, 5)
	for cut := range len(s.data) + 1 {
		head, tail := s.data[:cut], s.data[cut:]
		s.mustRestore(t, fmt.Sprint("plain, cut at ", cut),
			fstest.MapFS{"part-1": {Data: head}, "part-2": {}, "part-3": {Data: tail}})
		s.mustRestore(t, fmt.Sprint("gzip, cut at ", cut),
			fstest.MapFS{"part-1.gz": {Data: zipped(head)}, "part-2.gz": {Data: zipped(tail)}})
	}
}

func TestAnyLawfulReaderWillDo(t *testing.T) {
	s := newSample(4, 20)
	for what, wrap := range lawfulReaders {
		if n, err := drain(wrap(bytes.NewReader(s.data))); n != 8 || !errors.Is(err, io.EOF) {
			t.Fatalf("%s: %d of 8 records, then %v", what, n, err)
		}
		s.mustRestore(t, what, &store{
			files: fstest.MapFS{"part-1": {Data: s.data[:50]}, "part-2": {Data: s.data[50:]}},
			wrap:  func(_ string, r io.Reader) io.Reader { return wrap(r) },
		})
	}
}

func TestCrashAtAnyByteKeepsWhatWasCommitted(t *testing.T) {
	s := newSample(2, 5)
	for end := range len(s.data) + 1 {
		commits := 0
		for _, offset := range s.commits {
			if offset <= end {
				commits++
			}
		}
		for name, data := range map[string][]byte{"part-1": s.data[:end], "part-1.gz": zipped(s.data[:end])} {
			state, err := journal.Restore(fstest.MapFS{name: {Data: data}})
			if err != nil || state.Torn == s.between[end] || state.Commits != commits || len(state.Data) != commits {
				t.Fatalf("%s, crash at %d: got %+v, %v", name, end, state, err)
			}
		}
	}
}

func TestTruncatedGzipPartFails(t *testing.T) {
	s := newSample(3, 5)
	part := zipped(s.data[40:])
	for size := 1; size < len(part); size++ {
		mustFail(t, fmt.Sprintf("%d of %d bytes", size, len(part)),
			fstest.MapFS{"part-1": {Data: s.data[:40]}, "part-2.gz": {Data: part[:size]}}, "part-2.gz")
	}
}

func TestGzipPartOfNoBytesFails(t *testing.T) {
	s := newSample(3, 5)
	for _, cut := range []int{s.commits[0], s.commits[0] + 3} {
		mustFail(t, fmt.Sprint("cut at ", cut), fstest.MapFS{
			"part-1": {Data: s.data[:cut]}, "part-2.gz": {}, "part-3": {Data: s.data[s.commits[1]:]},
		}, "part-2.gz")
	}
}

func TestGzipPartWithWrongChecksumFails(t *testing.T) {
	part := zipped(newSample(3, 5).data)
	part[len(part)-8] ^= 1
	if err := mustFail(t, "restore", fstest.MapFS{"part-1.gz": {Data: part}}, "part-1.gz"); !errors.Is(err, gzip.ErrChecksum) {
		t.Fatalf("got %v", err)
	}
}

func TestDroppedDownloadFailsTheRestore(t *testing.T) {
	s := newSample(2, 5)
	for _, failure := range failures {
		for at := range len(s.data) {
			what := fmt.Sprintf("%q at %d", failure, at)
			folder := &store{
				files: fstest.MapFS{"part-1": {Data: s.data}},
				wrap:  func(_ string, r io.Reader) io.Reader { return failAfter(r, at, failure) },
			}
			if err := mustFail(t, what, folder, "part-1"); !errors.Is(err, failure) {
				t.Fatalf("%s: got %v", what, err)
			}
		}
	}
}

func TestReaderPassesOnItsSourcesFailure(t *testing.T) {
	s := newSample(2, 5)
	for _, failure := range failures {
		for at := range len(s.data) {
			_, err := drain(failAfter(bytes.NewReader(s.data), at, failure))
			if !errors.Is(err, failure) || errors.Is(err, journal.ErrTorn) {
				t.Fatalf("%q at %d: got %v", failure, at, err)
			}
		}
	}
}

func TestDamagedRecordInAnArchiveIsCorrupt(t *testing.T) {
	s := newSample(2, 5)
	for _, at := range []int{0, 5, 12, len(s.data) - 1} {
		data := bytes.Clone(s.data)
		data[at] ^= 0x40
		state, err := journal.Restore(fstest.MapFS{"part-1.gz": {Data: zipped(data)}})
		if state != nil || !errors.Is(err, journal.ErrCorrupt) {
			t.Fatalf("damage at %d: got %+v, %v", at, state, err)
		}
	}
}

func TestOnePartIsOpenAtATime(t *testing.T) {
	s := newSample(3, 5)
	files := fstest.MapFS{
		"part-1.gz": {Data: zipped(s.data[:30])},
		"part-2":    {Data: s.data[30:60]},
		"part-3.gz": {Data: zipped(s.data[60:])},
	}
	whole, refused := &store{files: files}, &store{files: files, missing: "part-2"}
	dropped := &store{files: files, wrap: func(_ string, r io.Reader) io.Reader { return failAfter(r, 15, failures[0]) }}
	s.mustRestore(t, "whole", whole)
	if err := mustFail(t, "refused", refused, "part-2"); !errors.Is(err, fs.ErrPermission) {
		t.Fatalf("got %v", err)
	}
	mustFail(t, "dropped", dropped, "part-1.gz")
	for _, folder := range []*store{whole, refused, dropped} {
		if folder.peak > 1 || folder.open != 0 {
			t.Fatalf("%d open at once, %d left open", folder.peak, folder.open)
		}
	}
}
