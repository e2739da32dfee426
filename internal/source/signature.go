package source

import (
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// verify checks a snapshot against the scope's SignatureKeys. As in Argo CD, a revision that
// names an annotated tag is checked by the tag's signature.
func (s Scope) verify(snapshot *Snapshot) error {
	if err := s.verifyFolder(snapshot); err != nil || len(s.SignatureKeys) == 0 || snapshot.Commit.WorkTree {
		return err
	}
	o := snapshot.tree.(*objectStore)
	found, err := o.readSigned(snapshot.resolved)
	if err != nil {
		return fmt.Errorf("commit %s %w", snapshot.Commit.Short(), snapshot.noteDamage(readError(err)))
	}
	if err := s.Credentials.Verify(found.payload, found.signature, s.SignatureKeys); err != nil {
		return fmt.Errorf("project %s has signatureKeys, and %s of %s %w", s.Project, found.name, snapshot.Repo, err)
	}
	return nil
}

func (s Scope) verifyFolder(snapshot *Snapshot) error {
	if len(s.SignatureKeys) == 0 || !snapshot.Commit.WorkTree || s.TrustFolders {
		return nil
	}
	return fmt.Errorf("project %s has signatureKeys, and files on disk have no signature; read a signed commit, with --ref and without --repo", s.Project)
}

// signedObject is a commit or a tag, split into its signature and the signed payload.
type signedObject struct {
	name      string
	payload   []byte
	signature string
}

func (o *objectStore) readSigned(hash plumbing.Hash) (signedObject, error) {
	found, err := o.decode(hash)
	var result signedObject
	payload := &plumbing.MemoryObject{}
	switch found := found.(type) {
	case *gitobject.Commit:
		result = signedObject{name: "commit " + hash.String()[:7], signature: found.PGPSignature}
		err = found.EncodeWithoutSignature(payload)
	case *gitobject.Tag:
		result = signedObject{name: "tag " + found.Name, signature: found.PGPSignature}
		err = found.EncodeWithoutSignature(payload)
	}
	if err != nil {
		return result, err
	}
	reader, _ := payload.Reader() // an in-memory object cannot fail
	result.payload, err = io.ReadAll(reader)
	return result, err
}
