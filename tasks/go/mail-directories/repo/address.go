package mailroute

import "strings"

// split returns the parts of an address, and whether it is one.
func split(address string) (name, domain string, ok bool) {
	name, domain, _ = strings.Cut(address, "@")
	return name, domain, name != "" && domain != "" && !strings.Contains(domain, "@")
}

// untagged turns name+tag@domain into name@domain.
func untagged(address string) string {
	name, domain, _ := split(address)
	if base, _, _ := strings.Cut(name, "+"); base != "" {
		name = base
	}
	return name + "@" + domain
}

// lower puts each of words in lower case.
func lower(words []string) []string {
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

func setOf(words []string) map[string]bool {
	set := make(map[string]bool, len(words))
	for _, word := range words {
		set[strings.ToLower(word)] = true
	}
	return set
}
