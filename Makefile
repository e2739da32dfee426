TOOLS := .tools
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
GOLANGCI_VERSION := 2.12.2
GOLANGCI := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)/bin/golangci-lint
# Its cached results hold absolute paths, so those of another checkout can fail this one.
export GOLANGCI_LINT_CACHE := $(abspath $(TOOLS))/lint-cache

# Kustomize's Go plugins never run here. Without them the program is a quarter smaller, and links in half the time.
export GOFLAGS := $(shell go env GOFLAGS) -tags=kustomize_disable_go_plugin_support

# What the tests run, and the conda-forge packages that have it.
PROGRAMS := kubectl kustomize helm cue sops age-keygen gitea git-lfs gpg gpgconf gpg-agent ssh ssh-agent ssh-add ssh-keygen \
	tofu initdb postgres psql checkov actionlint argocd redis-server flux bwrap
PACKAGES := kubernetes-client=1.34 kustomize=5.8 kubernetes-helm=4.2 cue go-sops age gitea git-lfs gnupg openssh \
	opentofu=1.11 terraform-provider-random=3.9.0 terraform-provider-local=2.9.0 terraform-provider-postgresql=1.26.0 \
	terraform-provider-restapi=3.0.0 terraform-provider-tls=4.3.0 terraform-provider-aws=6.46.0 postgresql checkov actionlint argocd-cli=3.4.3 redis-server flux=2.8 bubblewrap
TEST_TOOLS := $(TOOLS)/test-$(firstword $(shell echo $(PACKAGES) $(PROGRAMS) | cksum))
API_SERVER := $(TOOLS)/kubernetes-1.34

# A missing tool fails CI. Elsewhere its check is skipped, with a notice.
ifeq ($(CI),true)
missing = { echo "$(1) is missing: $(2)" >&2; exit 1; }
else
missing = echo "skipped $(1): $(2)" >&2
endif
install = { [ -n "$(CONDA)" ] && "$(CONDA)" create -y -q -p "$(CURDIR)/$(1)" --override-channels -c conda-forge $(2); }
no_conda := it could not be installed from conda-forge with micromamba or mamba or conda

.PHONY: build ui lint-ui test test-unit lint lint-tools test-tools bench soak endurance fuzz

build:
	go build -o bin/reconciler ./cmd/reconciler

# A test whose program is missing skips itself, and leaves its name in the file. Lint runs vet.
test: test-tools
	@rm -f $(TOOLS)/skipped
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" SKIPPED_TESTS="$(CURDIR)/$(TOOLS)/skipped" go test -vet=off -timeout 40m -parallel 4 ./...
	@if [ -s $(TOOLS)/skipped ]; then echo "Skipped:"; sort -u $(TOOLS)/skipped; fi

# Unit tests need no API server. The tests of source and fleet are left out: they drive git servers and renderers.
UNIT = $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./internal/... ./schema/... | grep -Ev '/internal/(source|source/charts|fleet|fleet/promote)$$')
test-unit:
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" $(if $(RACE),CGO_ENABLED=1) go test -vet=off $(if $(RACE),-race) $(UNIT)

test-tools:
	@mkdir -p $(TOOLS)/bin
	@[ -f $(TEST_TOOLS)/complete ] \
	|| { $(call install,$(TEST_TOOLS),$(PACKAGES)) \
		&& for program in $(PROGRAMS); do ln -sf "$(CURDIR)/$(TEST_TOOLS)/bin/$$program" $(TOOLS)/bin/; done \
		&& touch $(TEST_TOOLS)/complete; } \
	|| $(call missing,the programs that tests use,$(no_conda))
	@$(MAKE) -s web/node_modules/.package-lock.json || $(call missing,axe-core,it needs npm)
	@$(MAKE) -s image-layers PLATFORMS=linux/$(shell go env GOARCH) || $(call missing,the layers of the image,they need Linux with mmdebstrap)

# make soak HISTORIES=50 SEED=1000
HISTORIES := 500
JOB_HISTORIES := 200
PROMOTION_HISTORIES := 100
REPLICA_HISTORIES := 40
SEED := 1
soak: test-tools
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" go test ./test/faults -timeout 0 -parallel 6 -v -seed $(SEED) -histories $(HISTORIES) -job-histories $(JOB_HISTORIES) \
		-promotion-histories $(PROMOTION_HISTORIES) -replica-histories $(REPLICA_HISTORIES) -mutants

DURATION := 1h
endurance: test-tools
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" go test ./test/faults -timeout 0 -v -run Endurance -endurance $(DURATION)

# Runs each fuzz test in turn, since go test takes one at a time.
FUZZTIME := 10m
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz\w*' internal | sed 's/:func / /' | while read -r file name; do \
		echo "$$name"; go test -vet=off "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s || exit 1; \
	done

# make bench N=200 FORMAT=helm RUN=Growth
# RUNS is passed on only if it is set: the default is 3, but 1 at Tenfold's large size.
N := 1000
FORMAT := kustomize
RUN := Fleet|Validate
bench: build test-tools
	@[ -x $(API_SERVER)/bin/kube-apiserver ] || $(call install,$(API_SERVER),kubernetes-server=1.34) || $(call missing,kube-apiserver,$(no_conda))
	PATH="$(CURDIR)/bin:$(CURDIR)/$(TOOLS)/bin:$(CURDIR)/$(API_SERVER)/bin:$$PATH" \
		go test ./test/bench -timeout 0 -run '^$$' -benchtime 1x -bench '$(RUN)' -args -applications $(N) -format $(FORMAT) -profiles '$(abspath $(PROFILES))' \
		$(if $(RUNS),-runs $(RUNS))

# The web UI is built from web/ into a Go package. The result is committed, so that `go install` needs no Node.js.
UI_ASSETS := internal/frontend/server/ui/assets
web/node_modules/.package-lock.json: web/package-lock.json
	cd web && npm ci --silent --ignore-scripts

ui: web/node_modules/.package-lock.json
	cd web && npm run --silent check && npm run --silent build

lint-ui:
	@command -v npm >/dev/null || { $(call missing,npm,install Node.js 20 or later); exit 0; }; \
	before=$$(cat $(UI_ASSETS)/* | cksum) && $(MAKE) -s ui || exit 1; \
	[ "$$before" = "$$(cat $(UI_ASSETS)/* | cksum)" ] || { echo "$(UI_ASSETS) was out of date; commit what make ui has written" >&2; exit 1; }

lint: lint-tools lint-ui
	@unformatted=$$(find . -name '.?*' -prune -o -name '*.go' -exec gofmt -l {} +) || exit 1; \
	if [ -n "$$unformatted" ]; then printf 'run gofmt -w on:\n%s\n' "$$unformatted" >&2; exit 1; fi
	go vet ./...
	@if [ -x $(GOLANGCI) ]; then echo golangci-lint run; $(GOLANGCI) run ./...; fi

lint-tools:
	@[ -x $(GOLANGCI) ] \
	|| $(call install,$(GOLANGCI:/bin/golangci-lint=),golangci-lint=$(GOLANGCI_VERSION)) \
	|| $(call missing,golangci-lint,$(no_conda))

include hack/release.mk
