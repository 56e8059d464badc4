package mailroute_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"mailroute"
)

func gateway(t *testing.T) *mailroute.Router {
	t.Helper()
	cfg, err := mailroute.Load(fstest.MapFS{
		"domains":   {Data: []byte("corp.test")},
		"mailboxes": {Data: []byte("emea@corp.test apac@corp.test")},
		"aliases": {Data: []byte(`
			sales@corp.test: leads@partner.test, EMEA@corp.test, gone@corp.test
			apac@corp.test: apac@corp.test, emea@corp.test
			old@corp.test: # since the merger
			ping@corp.test: pong@corp.test
			pong@corp.test: ping@corp.test`)},
		"overrides": {Data: []byte("help@corp.test: emea@corp.test")},
	})
	if err != nil {
		t.Fatal(err)
	}
	return mailroute.New(cfg)
}

func TestAcceptedAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"Emea+news@corp.test": "emea@corp.test",
		"help@corp.test":      "emea@corp.test",
		"sales@corp.test":     "emea@corp.test leads@partner.test",
		"apac@corp.test":      "apac@corp.test emea@corp.test",
	} {
		if reply := gateway(t).Rcpt(address); reply.Code != 250 || strings.Join(reply.Recipients, " ") != want {
			t.Errorf("%s: got %+v", address, reply)
		}
	}
}

func TestRefusedAddresses(t *testing.T) {
	for address, want := range map[string]int{
		"corp.test": 501, "gone@corp.test": 550, "old@corp.test": 551, "leads@partner.test": 553, "ping@corp.test": 554,
	} {
		if reply := gateway(t).Rcpt(address); reply.Code != want || len(reply.Recipients) > 0 {
			t.Errorf("%s: got %+v, want %d", address, reply, want)
		}
	}
}

func TestLoadNeedsDomains(t *testing.T) {
	if _, err := mailroute.Load(fstest.MapFS{"mailboxes": {}}); err == nil {
		t.Fatal("got no error")
	}
}
