package generated

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/sprig/v3"
	"golang.org/x/crypto/bcrypt"
)

// maxBcryptCost is the highest cost of a live bcrypt hash that is checked. A higher cost would take too long.
const maxBcryptCost = 12

// adopt returns the value that the live objects already have for a call, or an empty Result. A release that Helm or Argo CD
// installed thus keeps its passwords and certificates. Fields that a call in the ledger already fills are not searched.
func (r *replay) adopt(m *matching, call Call, fields []field) Result {
	find := func(ours string) string {
		forms := Result{Text: ours}.forms()
		for _, f := range fields {
			if !f.containsAny(forms) || !f.has(ours) || m.isClaimed(f.Place) {
				continue
			}
			if found := f.resultIn(r.liveText(f), ours); found != "" {
				return found
			}
		}
		return ""
	}
	found := Result{Text: find(call.Text), Key: find(call.Key)}
	if found.Text == "" || r.unusable[found.Text] {
		return Result{}
	}
	if call.Key == "" {
		if call.couldReturn(found.Text) {
			return found
		}
		return Result{}
	}
	found.Key = cmp.Or(found.Key, call.Key)
	_, err := tls.X509KeyPair([]byte(found.Text), []byte(found.Key))
	found.Keyless = err != nil
	hidden := slices.ContainsFunc(m.calls, func(ca Call) bool { return ca.Text == call.Arguments.Issuer && len(ca.Places) == 0 })
	if !call.certifies(found.Text, !hidden) || (found.Keyless && strings.HasSuffix(call.Function, "WithKey")) {
		return Result{}
	}
	return found
}

// resultIn returns the text that live has where the rendered field has the generated value ours, or "".
// It undoes any encoding, such as base64, and prefers an encoding that yields text as long as ours.
func (f field) resultIn(live, ours string) string {
	for _, s := range f.encodingsOf(ours) {
		fits := func(token string) bool { return len(s.read(token)) == len(ours) && s.write(s.read(token)) == token }
		if token := extract(f.text, s.write(ours), live, fits); token != "" {
			return s.read(token)
		}
	}
	s := f.encodingsOf(ours)[0]
	return s.read(between(f.text, s.write(ours), live))
}

// between returns the part of live that corresponds to token in ours, or "" if the texts differ anywhere else.
// For example, between("pw=abc;", "abc", "pw=xyz;") is "xyz".
func between(ours, token, live string) string {
	before, after, _ := strings.Cut(ours, token)
	rest, starts := strings.CutPrefix(live, before)
	found, ends := strings.CutSuffix(rest, after)
	if !starts || !ends {
		return ""
	}
	return found
}

// extract is like between, but tolerates edits elsewhere in the text, by matching less and less context around the token.
func extract(ours, token, live string, fits func(string) bool) string {
	if found := between(ours, token, live); found != "" && fits(found) {
		return found
	}
	// Add a NUL at both ends, so that a token at the start or the end of the text also has context to match.
	before, after, _ := strings.Cut("\x00"+ours+"\x00", token)
	live = "\x00" + live + "\x00"
	for _, reach := range [][2]int{{80, 1}, {24, 1}, {12, 1}, {1, 24}, {1, 12}, {4, 4}, {4, 1}, {1, 4}, {1, 1}} {
		lead, trail := before[max(len(before)-reach[0], 0):], after[:min(len(after), reach[1])]
		// If both texts have the same number of matches, and the token is the nth match in ours, take the nth match in live.
		own, theirs := enclosed("\x00"+ours+"\x00", lead, trail, len(token), fits), enclosed(live, lead, trail, len(token), fits)
		if i := slices.Index(own, token); i >= 0 && len(own) == len(theirs) {
			return theirs[i]
		}
	}
	return ""
}

// enclosed returns each substring of text that lies between lead and trail, and that fits accepts.
// Because of escaping, a substring may be up to maxEscape times longer or shorter than length.
func enclosed(text, lead, trail string, length int, fits func(string) bool) (found []string) {
	const maxEscape = 6
	for {
		start := strings.Index(text, lead)
		if start < 0 {
			return found
		}
		rest := text[start+len(lead):]
		for end := max(length/maxEscape, 1); end < len(rest) && end <= maxEscape*length; end++ {
			if strings.HasPrefix(rest[end:], trail) && fits(rest[:end]) {
				found = append(found, rest[:end])
				break
			}
		}
		text = text[start+1:]
	}
}

// couldReturn reports whether text is a possible result for the call's arguments. For example, a bcrypt hash must match the password.
func (c Call) couldReturn(text string) bool {
	hashes := func(hash, password string) bool {
		cost, err := bcrypt.Cost([]byte(hash))
		return err == nil && cost <= maxBcryptCost && bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
	}
	switch given := c.Arguments.Texts; c.Function {
	case "bcrypt":
		return hashes(text, given[0])
	case "htpasswd":
		hash, ofUser := strings.CutPrefix(text, given[0]+":")
		return ofUser && hashes(hash, given[1])
	case "encryptAES":
		return decryptAES(given[0], text) == given[1]
	case "randInt":
		n, err := strconv.Atoi(text)
		return err == nil && n >= c.Arguments.Numbers[0] && n < c.Arguments.Numbers[1]
	case "now":
		return false // a chart formats the time before it writes it, so no field holds the raw result
	}
	return true
}

func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	c, _ := x509.ParseCertificate(block.Bytes) // c is nil on an error
	return c
}

// certifies reports whether a live certificate has the common name and the alternative names that the call asks for.
// If checkIssuer is true, the certificate must also be signed by the call's CA.
func (c Call) certifies(text string, checkIssuer bool) bool {
	live := parseCertificate(text)
	if live == nil || live.Subject.CommonName != c.Arguments.Texts[0] {
		return false
	}
	names := slices.Clone(live.DNSNames)
	for _, address := range live.IPAddresses {
		names = append(names, address.String())
	}
	if !slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(c.Arguments.Names))) {
		return false
	}
	ca := parseCertificate(c.Arguments.Issuer)
	return ca == nil || !checkIssuer || ca.CheckSignature(live.SignatureAlgorithm, live.RawTBSCertificate, live.Signature) == nil
}

// decryptAES decrypts text, or returns "" if it was not encrypted with password. Sprig's function can panic in that case.
func decryptAES(password, text string) (plain string) {
	defer func() { _ = recover() }()
	plain, _ = sprig.TxtFuncMap()["decryptAES"].(func(string, string) (string, error))(password, text)
	return plain
}
