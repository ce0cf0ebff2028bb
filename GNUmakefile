VERSION ?= 0.1.0

# Downloads and test images are kept here, and shared by all checkouts.
export INGLE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ingle
export PATH := $(INGLE_CACHE)/bin:$(PATH):/usr/sbin:/sbin
export CHECKPOINT_DISABLE := 1

SETUP := .dev/setup.sh
BUILD := CGO_ENABLED=0 go build -ldflags '-s -w -X main.version=$(VERSION)'
# VMs need root. Only the finished test programs run under sudo, not the compiler.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo -E env "PATH=$(PATH)")
TEST := go test $(if $(AS_ROOT),-exec '$(AS_ROOT)')
VM_TESTS := ./appliance/test/contract ./appliance/test/e2e ./provider/acceptance
UNIT_TESTS = $(shell go list ./... | grep -vE '/(appliance/test|provider/acceptance)')

.PHONY: build lint docs test test-unit test-vm test-firecracker test-long demo demo-down clean FORCE
.NOTPARALLEL:
.DELETE_ON_ERROR:

build: bin/ingle bin/terraform-provider-ingle bin/guest/bundle.json

bin/ingle: FORCE
	$(BUILD) -o $@ ./appliance/cmd/ingle

bin/terraform-provider-ingle: FORCE
	$(BUILD) -o $@ ./provider/cmd/terraform-provider-ingle

bin/guest/bundle.json: $(shell find guest -type f ! -name '*_test.go') go.sum $(INGLE_CACHE)/kernel/boot
	@$(SETUP) kernel
	GOOS=linux GOARCH=amd64 $(BUILD) -trimpath -o bin/ingle-init ./guest/cmd/ingle-init
	CGO_ENABLED=0 go run ./guest/cmd/assemble -kernel $(INGLE_CACHE)/kernel -init bin/ingle-init -out bin/guest

$(INGLE_CACHE)/kernel/boot:
	@$(SETUP) kernel

clean:
	rm -rf bin
