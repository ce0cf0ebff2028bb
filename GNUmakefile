export VERSION ?= 0.1.0

# Downloads and test images are kept here, and shared by all checkouts.
export INGLE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ingle
export PATH := $(INGLE_CACHE)/bin:$(PATH):/usr/sbin:/sbin
export CGO_ENABLED := 0
export CHECKPOINT_DISABLE := 1

SETUP := .dev/setup.sh
BUILD := go build -ldflags '-s -w -X main.version=$(VERSION)'
# VMs need root. Only the finished programs run under sudo, not the compiler.
AS_ROOT := .dev/as-root
TEST := go test -count=1 -exec "'$(CURDIR)/$(AS_ROOT)'"
DRIVER_TESTS := ./appliance/test/contract ./appliance/test/e2e
UNIT_TESTS = $(shell go list ./... | grep -vE '/(appliance/test|provider/acceptance)')

# RUN picks tests by name, as in: make test-vm RUN=TestFiles
RUN ?= .

.PHONY: build lint docs test test-unit test-vm test-firecracker test-long fixtures demo demo-down clean FORCE
.NOTPARALLEL:
.DELETE_ON_ERROR:

build: bin/ingle bin/terraform-provider-ingle bin/guest/bundle.json

bin/ingle: FORCE
	$(BUILD) -o $@ ./appliance/cmd/ingle

bin/terraform-provider-ingle: FORCE
	$(BUILD) -o $@ ./provider/cmd/terraform-provider-ingle

bin/guest/bundle.json: $(shell find guest -type f ! -name '*_test.go') go.sum $(INGLE_CACHE)/kernel/boot
	@$(SETUP) kernel
	go build -ldflags '-s -w' -o bin/ingle-init ./guest/cmd/ingle-init
	go run ./guest/cmd/assemble -kernel $(INGLE_CACHE)/kernel -init bin/ingle-init -out bin/guest

$(INGLE_CACHE)/kernel/boot:
	@$(SETUP) kernel

lint:
	@$(SETUP) linter terraform
	golangci-lint run ./...
	go vet -tags long ./...
	"$$(command -v terraform || command -v tofu)" fmt -check -diff -recursive .

docs:
	@$(SETUP) terraform
	provider/gendocs.sh

fixtures: build
	@$(SETUP) host terraform fixtures

test: test-unit test-vm

test-unit:
	@$(SETUP) unit
	CGO_ENABLED=1 $(TEST) -race -run '$(RUN)' $(UNIT_TESTS)

test-vm: fixtures
	INGLE_TEST_VMM=qemu $(TEST) -timeout 20m -run '$(RUN)' $(DRIVER_TESTS) ./provider/acceptance

test-firecracker: fixtures
	@$(SETUP) firecracker
	go test -c -o bin/ $(DRIVER_TESTS)
	go build -o bin/lab ./appliance/test/lab
	@if $(AS_ROOT) bin/ingle doctor --vmm firecracker --data-dir /var/tmp; then \
		INGLE_TEST_VMM=firecracker $(TEST) -timeout 20m -run '$(RUN)' $(DRIVER_TESTS); \
	else \
		echo "Firecracker cannot run on this host, so the tests run in the KVM lab."; \
		$(AS_ROOT) bin/lab -run '$(RUN)' bin/e2e.test bin/contract.test; \
	fi

test-long: fixtures
	$(TEST) -tags long -timeout 60m -v -run '$(RUN)' ./appliance/test/long ./appliance/internal/image

demo: build
	@$(SETUP) host terraform
	go build -o bin/demo-service ./appliance/test/demo
	@.dev/demo.sh up

demo-down: $(if $(wildcard .demo/data),build)
	@.dev/demo.sh down

clean:
	rm -rf bin
