package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reconciler/reconciler/internal/backend/store"
	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/version"
	"github.com/reconciler/reconciler/internal/frontend/server/auth"
	"github.com/reconciler/reconciler/internal/frontend/server/ui"
	"github.com/reconciler/reconciler/internal/reconcile"
)

const (
	callbackPath  = "/auth/callback"
	sessionCookie = "reconciler-session"
	flowCookie    = "reconciler-sign-in"
	oidcTimeout   = 20 * time.Second

	// maxSessionsPerUser limits a user's sessions. One more sign-in ends the oldest.
	maxSessionsPerUser = 20
	// maxSubjectsBytes limits the total size of one user's group names. It allows about 1,700 Microsoft Entra group IDs.
	maxSubjectsBytes = 64 << 10
	// maxAccounts limits how many users may be signed in. Users whom an RBAC rule names are exempt, so that others cannot lock them out.
	maxAccounts = 1000
)

// Session describes the caller.
type Session struct {
	// SignIn is false if the caller may read without signing in. That is so on loopback, if no OIDC issuer is set.
	SignIn   bool      `json:"signIn"`
	User     string    `json:"user,omitempty"`
	Subjects []string  `json:"subjects,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	// Ready is true once the controller has loaded the root.
	Ready   bool   `json:"ready"`
	Version string `json:"version"`
	// Error says why the controller is not ready, or why the session cannot be checked.
	Error string `json:"error,omitempty"`
}

// PersonalToken lets the command line act as the signed-in user.
type PersonalToken struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

func (a *authenticator) session(ctx context.Context, req *request, _ none) (Session, error) {
	who := req.caller.identity
	s := Session{SignIn: !a.admitsAnyone(req.http), User: who.Name, Subjects: who.Subjects, Expires: who.Expires, Ready: req.caller.snapshot != nil, Version: version.Read().Version}
	// Nobody can sign in before the root is read, and its errors are not for everyone.
	if err := a.controller.StartError(); err != nil && isLocal(req.http) {
		s.Error = err.Error()
	} else if err != nil {
		s.Error = "reading it fails; run reconciler status for the cause"
	} else if req.authErr != nil && s.Ready && failureOf(req.authErr).status >= http.StatusInternalServerError {
		s.Error = "your session cannot be checked, since the management cluster does not answer"
	}
	return s, nil
}

// signOut ends the caller's session. If that fails, it keeps the session cookie, so that the user can try again.
func (a *authenticator) signOut(ctx context.Context, req *request, _ none) (none, error) {
	c := req.caller
	if !c.hasSession {
		return none{}, failure{http.StatusBadRequest, "a project token has no session; end it with reconciler token revoke"}
	}
	err := a.store().UpdateAccount(ctx, c.snapshot.Fleet.Identity, c.identity.User, func(account *store.Account) error {
		account.Sessions = slices.DeleteFunc(account.Sessions, func(s store.Session) bool { return s.ID == c.identity.Session })
		return nil
	})
	if err == nil {
		a.setCookie(req.w, req.http, sessionCookie, "", -time.Second)
	}
	return none{}, err
}

func (a *authenticator) personalToken(ctx context.Context, req *request, _ none) (PersonalToken, error) {
	token, err := a.signer.Issue(ctx, req.caller.identity)
	return PersonalToken{token, req.caller.identity.Expires}, err
}

// usesTLS reports whether a request has come through the proxy at an https URL, and not through a port-forward.
func (a *authenticator) usesTLS(r *http.Request) bool {
	return a.url != nil && a.url.Scheme == "https" && (r.Host == a.url.Host || !isLocal(r))
}

// cookieName adds the __Host- prefix over HTTPS, so that a sibling subdomain cannot set the cookie.
func (a *authenticator) cookieName(r *http.Request, name string) string {
	if a.usesTLS(r) {
		return "__Host-" + name
	}
	return name
}

func (a *authenticator) setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: a.cookieName(r, name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: a.usesTLS(r), SameSite: http.SameSiteLaxMode,
	})
}

func (a *authenticator) login(w http.ResponseWriter, r *http.Request) {
	if a.provider == nil {
		ui.SignInFailed(w, ui.Failure{Reason: "there is no identity provider; run reconciler ui"})
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), oidcTimeout)
	defer cancel()
	next := r.URL.Query().Get("next")
	if !strings.HasPrefix(next, "/") || len(next) > 1000 {
		next = "/"
	}
	state := rand.Text()
	address, flowToken, err := a.provider.Begin(ctx, state, next)
	if err != nil {
		a.failSignIn(w, r, err, next)
		return
	}
	a.setCookie(w, r, flowCookieOf(state), flowToken, auth.FlowTTL)
	http.Redirect(w, r, address, http.StatusSeeOther)
}

// flowCookieOf names the cookie of one sign-in, so that several tabs can sign in at once.
func flowCookieOf(state string) string { return flowCookie + "-" + digest.Of(state).Short(8) }

func (a *authenticator) callback(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), oidcTimeout)
	defer cancel()
	a.setCookie(w, r, flowCookieOf(r.URL.Query().Get("state")), "", -time.Second)
	token, next, err := a.finishSignIn(ctx, r)
	if err != nil {
		a.failSignIn(w, r, err, next)
		return
	}
	a.setCookie(w, r, sessionCookie, token, auth.SessionTTL)
	http.Redirect(w, r, a.url.String()+next, http.StatusSeeOther) // next starts with a slash, so the redirect stays on this host
}

func (a *authenticator) finishSignIn(ctx context.Context, r *http.Request) (token, next string, _ error) {
	snapshot, err := a.controller.Snapshot()
	if err != nil {
		return "", "", err
	}
	flowToken, err := r.Cookie(a.cookieName(r, flowCookieOf(r.URL.Query().Get("state"))))
	if err != nil {
		return "", "", errors.New("it was not begun at " + a.url.String() + ", or has taken too long")
	}
	who, next, err := a.provider.Finish(ctx, flowToken.Value, r.URL.Query(), snapshot.Fleet.Config.Policy.Claims())
	if err != nil {
		return "", next, err
	}
	if who.Session, err = a.openSession(ctx, snapshot, who); err != nil {
		return "", next, err
	}
	token, err = a.signer.Issue(ctx, who)
	if err == nil {
		a.log.Info("signed in", "user", who.Name, "from", remoteHost(r))
	}
	return token, next, err
}

func (a *authenticator) failSignIn(w http.ResponseWriter, r *http.Request, err error, next string) {
	a.log.Warn("sign-in failed", "error", err.Error(), "from", remoteHost(r))
	ui.SignInFailed(w, ui.Failure{Reason: err.Error(), CanRetry: a.provider != nil, Next: next})
}

// openSession stores a session and returns its ID. The user's groups are stored too, because they may not fit in a cookie.
func (a *authenticator) openSession(ctx context.Context, snapshot *reconcile.Snapshot, who auth.Identity) (string, error) {
	if size := len(strings.Join(who.Subjects, ",")); size > maxSubjectsBytes {
		return "", fmt.Errorf("your groups take %d KiB, and the limit is %d KiB; have the identity provider send fewer", size>>10, maxSubjectsBytes>>10)
	}
	now := a.signer.Now()
	accounts, err := a.store().SweepAccounts(ctx, now)
	if err != nil {
		return "", err
	}
	full := accounts >= maxAccounts && !snapshot.Permissions(who.Subjects).HasOwnRules()
	session := store.Session{ID: rand.Text(), Expires: who.Expires.UTC()}
	err = a.store().UpdateAccount(ctx, snapshot.Fleet.Identity, who.User, func(account *store.Account) error {
		account.Sessions = withSession(account.Sessions, session, now)
		if full && len(account.Sessions) == 1 {
			return fmt.Errorf("%d users are signed in, and beyond that only those whom a rule names may; ask for a role", maxAccounts)
		}
		account.Subjects, account.Claims = who.Subjects, snapshot.Fleet.Config.Policy.Claims()
		return nil
	})
	return session.ID, err
}

// withSession adds a session, and drops those that have expired or are too many.
func withSession(sessions []store.Session, session store.Session, now time.Time) []store.Session {
	others := slices.DeleteFunc(sessions, func(s store.Session) bool { return !s.Expires.After(now) })
	return slices.Concat(others[max(len(others)-maxSessionsPerUser+1, 0):], []store.Session{session})
}
