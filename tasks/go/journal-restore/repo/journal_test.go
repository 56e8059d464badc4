package journal_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"testing"
	"testing/fstest"

	"journal"
)

func batch(key, value string) []byte {
	var out bytes.Buffer
	w := journal.NewWriter(&out)
	w.Put(key, value)
	w.Commit()
	return out.Bytes()
}

func TestRestoreAppliesCommittedRecords(t *testing.T) {
	var out bytes.Buffer
	w := journal.NewWriter(&out)
	w.Put("theme", "dark")
	w.Put("beta", "on")
	w.Commit()
	w.Delete("beta")
	w.Commit()
	w.Put("theme", "light")
	state, err := journal.Restore(fstest.MapFS{"part-0001": {Data: out.Bytes()}})
	if err != nil || state.Torn || state.Commits != 2 || !maps.Equal(state.Data, map[string]string{"theme": "dark"}) {
		t.Fatalf("got %+v, %v", state, err)
	}
}

func TestPartsAreReadInOrder(t *testing.T) {
	state, err := journal.Restore(fstest.MapFS{
		"part-0002": {Data: batch("theme", "light")},
		"part-0001": {Data: batch("theme", "dark")},
		"notes.txt": {Data: []byte("not a part")},
	})
	if err != nil || state.Data["theme"] != "light" {
		t.Fatalf("got %+v, %v", state, err)
	}
}

func TestTornTailIsDropped(t *testing.T) {
	data := append(batch("theme", "dark"), batch("theme", "light")[:12]...)
	state, err := journal.Restore(fstest.MapFS{"part-0001": {Data: data}})
	if err != nil || !state.Torn || state.Data["theme"] != "dark" {
		t.Fatalf("got %+v, %v", state, err)
	}
}

func TestDamagedRecordFails(t *testing.T) {
	data := batch("theme", "dark")
	data[11] ^= 1
	if _, err := journal.Restore(fstest.MapFS{"part-0001": {Data: data}}); !errors.Is(err, journal.ErrCorrupt) {
		t.Fatalf("got %v", err)
	}
}

func TestPartThatIsNotGzipFails(t *testing.T) {
	_, err := journal.Restore(fstest.MapFS{"part-0001.gz": {Data: batch("theme", "dark")}})
	if !errors.Is(err, gzip.ErrHeader) {
		t.Fatalf("got %v", err)
	}
}
