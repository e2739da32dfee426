package credentials

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
)

// The values of api.SecretTypeLabel that Argo CD has for credentials which may push.
const writeType, writeTemplateType = "repository-write", "repo-write-creds"

// Writer holds the credentials with which a Pipeline pushes to one repository.
type Writer struct {
	Access
	AuthorName, AuthorEmail string
	// GitProvider is github, gitlab, gitea or "". Server is its web address, and APIToken is for its API. Both may be empty.
	GitProvider, Server, APIToken string

	signer signer
}

// WriterFor returns the write credentials for a repository. They come only from live Secrets, and no others stand in for them.
func (s Set) WriterFor(live []*unstructured.Unstructured, project, url string) (Writer, error) {
	if _, valid := parseAddress(url); !valid {
		return Writer{}, fmt.Errorf("cannot push to %s; serve the repository over HTTP or SSH, or run the controller on a folder", giturl.Redact(url))
	}
	writers, secrets := map[string]Writer{}, Set{trust: s.trust}
	for _, u := range live {
		o := object.Object{Unstructured: u, Origin: object.Position{}}
		if kind := secretType(o); o.Key().IsSecret() && (kind == writeType || kind == writeTemplateType) {
			f := readFields(o)
			writer := readWriter(f)
			secret := readSecret(f, false)
			secret.template = kind == writeTemplateType
			writers[secret.Secret], secrets.secrets = writer, append(secrets.secrets, secret)
		}
	}
	access, err := secrets.For(project, url)
	if err != nil {
		return Writer{}, fmt.Errorf("write to %s: %w", giturl.Redact(url), err)
	} else if access.IsEmpty() {
		return Writer{}, fmt.Errorf("no Secret has credentials to write to %s; add one with that url, and the label %s: %s", giturl.Redact(url), api.SecretTypeLabel, writeType)
	}
	writer := writers[access.Secret]
	writer.Access = access
	return writer, nil
}

func readWriter(f *fields) Writer {
	w := Writer{
		AuthorName: cmp.Or(f.text("authorName"), "reconciler"), AuthorEmail: cmp.Or(f.text("authorEmail"), "reconciler@localhost"),
		GitProvider: f.text("gitProvider"), Server: f.text("gitProviderURL"), APIToken: f.text("apiToken"),
	}
	if !slices.Contains([]string{"", "github", "gitlab", "gitea"}, w.GitProvider) {
		f.fail("gitProvider", "is not one that pull requests can be opened on", "write github, gitlab or gitea")
	}
	if strings.ContainsAny(w.AuthorName+w.AuthorEmail, "<>\n") {
		f.fail("authorName", "or authorEmail has <, > or a line break", "remove that")
	}
	if key := f.text("signingKey"); key != "" {
		if w.signer = parseSigner(key); w.signer == nil {
			f.fail("signingKey", "is not a private SSH or GPG key without a passphrase", pemHint)
		}
	}
	return w
}
