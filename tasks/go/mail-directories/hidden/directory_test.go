package hidden

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"mailroute"
)

var errDown = errors.New("directory is down")

// service is a directory with a cache. It can't answer for the keys in down.
type service struct {
	entries map[string][]string
	down    []string
}

func (s service) Lookup(key string) ([]string, error) {
	if slices.Contains(s.down, key) {
		return nil, errDown
	}
	if targets, ok := s.entries[key]; ok {
		return targets, nil
	}
	return nil, fmt.Errorf("search for %s: %w", key, mailroute.ErrNoEntry)
}

func table(t *testing.T, text string) *mailroute.Table {
	t.Helper()
	table, err := mailroute.ParseTable(text)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func router(overrides, aliases mailroute.Directory) *mailroute.Router {
	return mailroute.New(mailroute.Config{
		Domains:   []string{"corp.test"},
		Mailboxes: []string{"apac@corp.test", "emea@corp.test"},
		Overrides: overrides,
		Aliases:   aliases,
	})
}

func delivers(t *testing.T, r *mailroute.Router, address, want string) {
	t.Helper()
	if got, err := r.Resolve(address); err != nil || strings.Join(got, " ") != want {
		t.Fatalf("Resolve(%s): got %q, %#v; want %s", address, got, err, want)
	}
	if reply := r.Rcpt(address); reply.Code != 250 || strings.Join(reply.Recipients, " ") != want {
		t.Fatalf("Rcpt(%s): got %+v, want %s", address, reply, want)
	}
}

func bounces(t *testing.T, r *mailroute.Router, address string, code int, text string) {
	t.Helper()
	var bounce *mailroute.Bounce
	if _, err := r.Resolve(address); !errors.As(err, &bounce) || bounce.Code != code {
		t.Fatalf("Resolve(%s): got %v, want a bounce with %d", address, err, code)
	}
	if reply := r.Rcpt(address); reply.Code != code || reply.Text != text || len(reply.Recipients) > 0 {
		t.Fatalf("Rcpt(%s): got %+v, want %d %s", address, reply, code, text)
	}
}

func defers(t *testing.T, r *mailroute.Router, address string) {
	t.Helper()
	if _, err := r.Resolve(address); !errors.Is(err, errDown) || errors.As(err, new(*mailroute.Bounce)) {
		t.Fatalf("Resolve(%s): got %v, want the directory's error", address, err)
	}
	reply := r.Rcpt(address)
	if reply.Code != 451 || !strings.Contains(reply.Text, "try again later") || len(reply.Recipients) > 0 {
		t.Fatalf("Rcpt(%s): got %+v, want 451", address, reply)
	}
}

func TestTableIsADirectory(t *testing.T) {
	var d mailroute.Directory = table(t, "sales@corp.test: a@x.test, b@x.test\nold@corp.test:")
	if got, err := d.Lookup("sales@corp.test"); err != nil || !slices.Equal(got, []string{"a@x.test", "b@x.test"}) {
		t.Fatalf("got %q, %v", got, err)
	}
	if got, err := d.Lookup("old@corp.test"); err != nil || len(got) > 0 {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := d.Lookup("new@corp.test"); !errors.Is(err, mailroute.ErrNoEntry) {
		t.Fatalf("got %v", err)
	}
}

func TestServiceRoutesAsATableDoes(t *testing.T) {
	entries := map[string][]string{
		"sales@corp.test": {"leads@partner.test", "EMEA@corp.test", "gone@corp.test", "emea+x@corp.test"},
		"apac@corp.test":  {"apac@corp.test", "emea@corp.test"},
		"dead@corp.test":  {"Old@corp.test", "gone@corp.test"},
		"loop@corp.test":  {"loop@corp.test"},
		"old@corp.test":   nil,
	}
	text := ""
	for key, targets := range entries {
		text += key + ": " + strings.Join(targets, ", ") + "\n"
	}
	for _, aliases := range []mailroute.Directory{table(t, text), service{entries: entries}} {
		r := router(service{}, aliases)
		delivers(t, r, "Sales+fair@corp.test", "emea@corp.test leads@partner.test")
		delivers(t, r, "apac@corp.test", "apac@corp.test emea@corp.test")
		delivers(t, r, "emea+news@corp.test", "emea@corp.test")
		bounces(t, r, "nonsense", 501, "<nonsense>: not an address")
		bounces(t, r, "dead@corp.test", 550, "<gone@corp.test>: no such user")
		bounces(t, r, "old@corp.test", 551, "<old@corp.test>: retired")
		bounces(t, r, "leads@partner.test", 553, "<leads@partner.test>: not our domain")
		bounces(t, r, "loop@corp.test", 554, "<loop@corp.test>: alias loop")
	}
}

func TestOverridesComeFirstForEachEntry(t *testing.T) {
	r := router(
		service{entries: map[string][]string{"help@corp.test": {"apac@corp.test"}, "old@corp.test": nil, "@corp.test": {"apac@corp.test"}}},
		table(t, "help@corp.test: emea@corp.test\nhelp+de@corp.test: emea@corp.test\nold@corp.test: emea@corp.test"))
	delivers(t, r, "help@corp.test", "apac@corp.test")
	delivers(t, r, "help+de@corp.test", "emea@corp.test")
	delivers(t, r, "anyone@corp.test", "apac@corp.test")
	bounces(t, r, "old@corp.test", 551, "<old@corp.test>: retired")
}

func TestOutageIsNotAMissingEntry(t *testing.T) {
	aliases := table(t, "help@corp.test: emea@corp.test\n@corp.test: apac@corp.test")
	for address, down := range map[string]string{
		"help@corp.test":    "help@corp.test",
		"emea@corp.test":    "emea@corp.test",
		"emea+x@corp.test":  "emea@corp.test",
		"help+de@corp.test": "help+de@corp.test",
		"anyone@corp.test":  "@corp.test",
	} {
		defers(t, router(service{down: []string{down}}, aliases), address)
	}
}

func TestOutageForOneMemberDefersTheWholeList(t *testing.T) {
	r := router(nil, service{down: []string{"emea@corp.test"}, entries: map[string][]string{
		"sales@corp.test": {"apac@corp.test", "emea@corp.test", "leads@partner.test"},
		"all@corp.test":   {"apac@corp.test", "sales@corp.test"},
		"thin@corp.test":  {"absent@corp.test", "emea@corp.test"},
	}})
	for _, address := range []string{"sales@corp.test", "all@corp.test", "thin@corp.test"} {
		defers(t, r, address)
	}
}

func TestAnswerThatIsNotNeededMayBeMissing(t *testing.T) {
	r := router(table(t, "help@corp.test: leads@partner.test"), service{down: []string{"help@corp.test", "@corp.test"}})
	delivers(t, r, "help@corp.test", "leads@partner.test")
	delivers(t, r, "emea@corp.test", "emea@corp.test")
}

func TestDirectorysSliceIsLeftAlone(t *testing.T) {
	cached := []string{"Leads@partner.test", "EMEA@corp.test", "apac@corp.test"}
	before := slices.Clone(cached)
	r := router(nil, service{entries: map[string][]string{"sales@corp.test": cached}})
	delivers(t, r, "sales@corp.test", "apac@corp.test emea@corp.test leads@partner.test")
	if !slices.Equal(cached, before) {
		t.Fatalf("the cache now holds %q", cached)
	}
}

func TestGatewayLoadsWithoutOptionalFiles(t *testing.T) {
	cfg, err := mailroute.Load(fstest.MapFS{"domains": {Data: []byte("corp.test")}, "mailboxes": {Data: []byte("emea@corp.test")}})
	if err != nil {
		t.Fatal(err)
	}
	delivers(t, mailroute.New(cfg), "emea@corp.test", "emea@corp.test")
	bounces(t, mailroute.New(cfg), "gone@corp.test", 550, "<gone@corp.test>: no such user")
}

func TestConsoleMayPassANilTable(t *testing.T) {
	var none *mailroute.Table
	saved := table(t, "help@corp.test: emea@corp.test")
	delivers(t, router(none, saved), "help@corp.test", "emea@corp.test")
	delivers(t, router(saved, none), "help@corp.test", "emea@corp.test")
	delivers(t, router(nil, nil), "emea@corp.test", "emea@corp.test")
}
