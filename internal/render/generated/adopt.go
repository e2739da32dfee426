package generated

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/sprig/v3"
	"golang.org/x/crypto/bcrypt"
)

// dearestHash bounds the time that a live value may cost to check.
const dearestHash = 12

// adopt looks for a call's result in the live objects, in the places that the ledger does not know.
func (r *replay) adopt(m *matching, call Call, fields []field) Result {
	find := func(ours string) string {
		for _, f := range fields {
			if s, shown := f.shows(ours); shown && !m.isClaimed(f.Place) {
				if found := s.read(extract(f.text, s.write(ours), f.in(r.liveOf(f.object)))); found != "" {
					return found
				}
			}
		}
		return ""
	}
	found := Result{Text: find(call.Text), Key: find(call.Key)}
	if found.Text == "" || r.spoilt[found.Text] {
		return Result{}
	}
	if call.Key == "" {
		if call.couldGive(found.Text) {
			return found
		}
		return Result{}
	}
	if found.Key == "" {
		found.Key = call.Key
	}
	_, err := tls.X509KeyPair([]byte(found.Text), []byte(found.Key))
	found.Keyless = err != nil
	hidden := slices.ContainsFunc(m.calls, func(ca Call) bool { return ca.Text == call.Arguments.Issuer && len(ca.Places) == 0 })
	if !call.certifies(found.Text, !hidden) || (found.Keyless && strings.HasSuffix(call.Function, "WithKey")) {
		return Result{}
	}
	return found
}

// extract returns what stands in a live text where ours has a token. The rest of the text may have been edited.
func extract(ours, token, live string) string {
	before, after, _ := strings.Cut(ours, token)
	if strings.HasPrefix(live, before) && strings.HasSuffix(live[len(before):], after) {
		return live[len(before) : len(live)-len(after)]
	}
	shape := fmt.Sprintf(`[^\n]{%d}`, len(token))
	if len(token) > 1000 || strings.Contains(token, "\n") { // what is not found here is pinned
		return ""
	}
	line := before[strings.LastIndex(before, "\n")+1:]
	next := regexp.QuoteMeta(strings.ToValidUTF8(after[:min(len(after), 1)], ""))
	if after == "" {
		next = "$"
	}
	for _, length := range []int{len(line), 12, 4, 1} {
		lead := strings.ToValidUTF8(line[max(len(line)-length, 0):], "")
		if lead == line {
			lead = "(?m:^)" + regexp.QuoteMeta(lead)
		} else {
			lead = regexp.QuoteMeta(lead)
		}
		pattern := regexp.MustCompile(lead + "(" + shape + ")" + next)
		// It is the same one of as many.
		own, theirs := pattern.FindAllStringSubmatch(ours, -1), pattern.FindAllStringSubmatch(live, -1)
		if i := slices.IndexFunc(own, func(match []string) bool { return match[1] == token }); i >= 0 && len(own) == len(theirs) {
			return theirs[i][1]
		}
	}
	return ""
}

// couldGive reports whether a live text is what the call would give, by chance, for its arguments.
func (c Call) couldGive(text string) bool {
	hashes := func(hash, password string) bool {
		cost, err := bcrypt.Cost([]byte(hash))
		return err == nil && cost <= dearestHash && bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
	}
	switch given := c.Arguments.Texts; c.Function {
	case "bcrypt":
		return hashes(text, given[0])
	case "htpasswd":
		hash, ofUser := strings.CutPrefix(text, given[0]+":")
		return ofUser && hashes(hash, given[1])
	case "encryptAES":
		return decrypts(given[0], text) == given[1]
	case "randInt":
		_, err := strconv.Atoi(text)
		return err == nil
	case "now":
		return false // no field shows it as it is kept
	}
	return true
}

func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	c, _ := x509.ParseCertificate(block.Bytes) // nil says enough
	return c
}

// certifies reports whether a live certificate is for the call's names and, if that is to be checked, from its CA.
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

// decrypts returns "" for what is not encrypted with the password. Sprig's function panics on some of that.
func decrypts(password, text string) (plain string) {
	defer func() { _ = recover() }()
	plain, _ = sprig.TxtFuncMap()["decryptAES"].(func(string, string) (string, error))(password, text)
	return plain
}
