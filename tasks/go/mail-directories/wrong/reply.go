package mailroute

import "fmt"

// Bounce is a final refusal of an address.
type Bounce struct {
	Code    int
	Address string
	Reason  string
}

func (b *Bounce) Error() string {
	return fmt.Sprintf("<%s>: %s", b.Address, b.Reason)
}

// Reply is the answer to an SMTP RCPT command.
type Reply struct {
	Code       int
	Text       string
	Recipients []string
}

// Rcpt answers a sender who has mail for address.
func (r *Router) Rcpt(address string) Reply {
	recipients, err := r.Resolve(address)
	if bounce, ok := err.(*Bounce); ok {
		return Reply{Code: bounce.Code, Text: bounce.Error()}
	}
	if err != nil {
		return Reply{Code: 451, Text: "try again later"}
	}
	return Reply{Code: 250, Text: "ok", Recipients: recipients}
}
