export VERSION ?= 0.1.0

# Downloads and test images are kept here, and shared by all checkouts.
export INGLE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ingle
export PATH := $(INGLE_CACHE)/bin:$(PATH):/usr/sbin:/sbin
export CGO_ENABLED := 0
# Packages are built this way, and all else is too so as to share their compiled code.
export GOFLAGS += -trimpath -buildvcs=false
export CHECKPOINT_DISABLE := 1

SETUP := .dev/setup.sh
BUILD := go build -ldflags '-s -w -X main.version=$(VERSION)'
# VMs need root. Only the finished programs run under sudo, not the compiler.
AS_ROOT := .dev/as-root
# `make lint` vets the tests.
TEST := go test -count=1 -vet=off -exec "'$(CURDIR)/$(AS_ROOT)'"
# SQLite is translated C, which these checks make several times slower. Exempt no package
# that uses generics: its unchecked copies of them would serve the whole program.
RACE := -race -gcflags='modernc.org/...=-d=checkptr=0' -gcflags='modernc.org/sqlite/lib=-race=false -d=checkptr=0'
E2E_TESTS := ./appliance/test/e2e
DRIVER_TESTS := ./appliance/test/contract $(E2E_TESTS)
UNIT_TESTS = $(shell go list ./... | grep -vE '/(appliance/test|provider/acceptance)')
each_sdk = appliance/sdk/python/check.sh $1 && appliance/sdk/typescript/check.sh $1

# RUN picks tests by name, as in: make test-vm RUN=TestFiles
RUN ?= .
# SUITES picks the packages of `make test-vm`.
SUITES ?= $(DRIVER_TESTS) ./provider/acceptance ./appliance/test/chaos
# LAB_ONLY narrows `make test-firecracker` to some tests if it needs the KVM lab.
LAB_ONLY ?=
# Both are regular expressions, whose $ is not make's to expand.
override RUN := $(value RUN)
override LAB_ONLY := $(value LAB_ONLY)
# CLIS picks the CLIs of `make test-terraform`.
CLIS ?= terraform-1.11 terraform-1.15 opentofu-1.11
# SEED=0 has `make chaos` draw a seed, which it prints.
SEED ?= 0
FULL_KILLS := 200
KILLS ?= $(FULL_KILLS)
# DRIVERS and RUNS say what `make bench` measures on, and how often.
DRIVERS ?= qemu firecracker
RUNS ?= 20

.PHONY: build dist install uninstall test-install test-deploy test-systemd lint docs test test-unit test-vm test-terraform test-fleet test-scale test-tools test-clients sdk test-firecracker test-long chaos chaos-power-loss bench fixtures demo demo-down clean FORCE
.NOTPARALLEL:
.DELETE_ON_ERROR:

build: bin/ingle bin/terraform-provider-ingle bin/guest/bundle.json

bin/ingle: FORCE
	@appliance/internal/console/vendor.sh
	$(BUILD) -o $@ ./appliance/cmd/ingle

bin/terraform-provider-ingle: FORCE
	$(BUILD) -o $@ ./provider/cmd/terraform-provider-ingle

bin/guest/bundle.json: $(shell find guest -type f ! -name '*_test.go') go.sum $(INGLE_CACHE)/kernel/boot
	@$(SETUP) kernel
	go build -ldflags '-s -w' -o bin/ingle-init ./guest/cmd/ingle-init
	go run ./guest/cmd/assemble -kernel $(INGLE_CACHE)/kernel -init bin/ingle-init -out bin/guest

$(INGLE_CACHE)/kernel/boot:
	@$(SETUP) kernel

# Only x86_64 Linux can be a host. Elsewhere there is the command line and the provider.
GUEST := $(if $(findstring Linux x86_64,$(shell uname -sm)),bin/guest)

dist: $(GUEST:=/bundle.json)
	@$(SETUP) dist
	.dev/dist.sh $(PACKAGES)

install: $(GUEST:=/bundle.json)
	@.dev/install.sh $(GUEST)

uninstall:
	@.dev/install.sh --uninstall

lint:
	@$(SETUP) linter shellcheck terraform python node
	golangci-lint run ./...
	go vet -tags long ./...
	"$$(command -v terraform || command -v tofu)" fmt -check -diff -recursive .
	provider/gendocs.sh --check
	$(call each_sdk,lint)
	appliance/internal/console/check.sh
	shellcheck --external-sources --severity=warning $$(git grep -lE '^#!.*(bash|/sh)$$' -- ':!*.go' ':!*.tftpl' ':!*.tf' ':!*.md')

docs:
	@$(SETUP) terraform
	provider/gendocs.sh

fixtures: build
	@$(SETUP) host terraform fixtures

# The end-to-end tests run one at a time and leave a core idle, so the rest run beside them and give way.
test: fixtures
	@$(SETUP) unit
	@$(MAKE) --no-print-directory -o fixtures test-vm SUITES=$(E2E_TESTS) & e2e=$$!; \
	nice -n 3 $(MAKE) --no-print-directory -o fixtures -k test-vm test-unit SUITES='$(filter-out $(E2E_TESTS),$(SUITES))'; \
	rest=$$?; wait $$e2e && exit $$rest

test-unit:
	@$(SETUP) unit
	CGO_ENABLED=1 $(TEST) $(RACE) -run '$(RUN)' $(UNIT_TESTS)

test-vm: fixtures
	INGLE_TEST_VMM=qemu $(TEST) -timeout 20m -run '$(RUN)' -skip '^Test(Chaos|Scale)$$' $(SUITES)

test-terraform: fixtures
	@$(SETUP) $(CLIS)
	@failed=; for cli in $(CLIS); do \
		echo "The acceptance suite, on $$cli:"; \
		INGLE_TEST_TERRAFORM=$$(command -v $$cli) INGLE_TEST_VMM=qemu \
			$(TEST) -timeout 20m -run '$(RUN)' -skip '^TestScale$$' ./provider/acceptance || failed="$$failed $$cli"; \
	done; \
	if [ -n "$$failed" ]; then echo "The acceptance suite failed on:$$failed" >&2; exit 1; fi

test-scale: fixtures
	INGLE_TEST_VMM=qemu $(TEST) -timeout 30m -v -run '^TestScale$$' ./provider/acceptance

test-tools: build
	@$(SETUP) host tools s3 postgres
	$(BUILD) -o bin/go-caller ./appliance/test/tools/caller
	INGLE_TEST_VMM=qemu $(TEST) -timeout 20m -v -run '$(RUN)' ./appliance/test/tools

test-fleet: fixtures
	@$(SETUP) s3 postgres
	$(TEST) -timeout 30m -v -run '$(RUN)' ./appliance/test/fleet $(if $(filter .,$(RUN)),-skip '^TestDatabaseLoad$$')

sdk:
	@$(SETUP) python node
	$(call each_sdk,build)

test-clients: fixtures sdk
	@$(SETUP) clients
	$(call each_sdk,test)
	INGLE_TEST_VMM=qemu $(TEST) -timeout 30m -v -run '$(RUN)' ./appliance/test/clients

test-firecracker: fixtures
	@$(SETUP) firecracker
	go test -c -o bin/ $(DRIVER_TESTS)
	go build -o bin/lab ./appliance/test/lab
	@if $(AS_ROOT) bin/ingle doctor --vmm firecracker --data-dir /var/tmp; then \
		INGLE_TEST_VMM=firecracker $(TEST) -timeout 20m -run '$(RUN)' $(DRIVER_TESTS); \
	else \
		echo "Firecracker cannot run on this host, so the tests run in the KVM lab."; \
		$(AS_ROOT) bin/lab -run '$(RUN)' -only '$(LAB_ONLY)' bin/e2e.test bin/contract.test; \
	fi

test-install: fixtures
	@$(SETUP) dist modules gpg terraform-1.15 opentofu-1.11
	INGLE_TEST_GOCACHE="$$(go env GOCACHE)" INGLE_TEST_GOMODCACHE="$$(go env GOMODCACHE)" INGLE_TEST_GOFLAGS="$$(go env GOFLAGS)" \
		INGLE_TEST_VERSION=$(VERSION) INGLE_TEST_VMM=qemu $(TEST) -timeout 30m -parallel 4 -v -run '$(RUN)' ./appliance/test/install

test-deploy:
	@$(SETUP) terraform-1.11 terraform-1.15 shellcheck python
	@appliance/test/deploy/providers.sh
	INGLE_TEST_TERRAFORM=$$(command -v terraform-1.11) $(TEST) -timeout 20m -run '$(RUN)' ./appliance/test/deploy

test-systemd: fixtures
	@appliance/test/systemd/run.sh

test-long: fixtures sdk
	@$(SETUP) long
	$(BUILD) -o bin/go-caller ./appliance/test/tools/caller
	$(TEST) -tags long -p 1 -timeout 60m -v -run '$(RUN)' ./appliance/test/long/... ./appliance/internal/image ./appliance/internal/broker

chaos: fixtures
	$(TEST) -timeout $$((360 + 12 * $(KILLS)))s -v -run '^TestChaos$$' ./appliance/test/chaos -seed $(SEED) -kills $(KILLS)
	@if [ $(KILLS) -lt $(FULL_KILLS) ]; then \
		echo "#### SKIPPED: make chaos-power-loss. A run of under $(FULL_KILLS) kills leaves it out. ####" >&2; \
	elif command -v firecracker >/dev/null && command -v jailer >/dev/null; then \
		$(MAKE) chaos-power-loss; \
	else \
		echo "#### SKIPPED: make chaos-power-loss. firecracker and jailer are not on PATH, so power loss was NOT tested. ####" >&2; \
	fi

chaos-power-loss: fixtures
	@$(SETUP) firecracker
	go test -c -o bin/ ./appliance/test/chaos/powerloss
	go build -o bin/lab ./appliance/test/lab
	$(AS_ROOT) bin/lab -power-loss bin/powerloss.test

bench: fixtures
	@$(SETUP) bench $(filter firecracker,$(DRIVERS))
	go test -c -o bin/ ./appliance/test/bench
	go build -o bin/bench-report ./appliance/test/bench/report
	go build -o bin/lab ./appliance/test/lab
	@appliance/test/bench/run.sh '$(RUN)' $(RUNS) $(DRIVERS)

demo: build
	@$(SETUP) host terraform
	go build -o bin/demo-service ./appliance/test/demo
	@.dev/demo.sh up

demo-down: $(if $(wildcard .demo/data),build)
	@.dev/demo.sh down

clean:
	rm -rf bin dist
