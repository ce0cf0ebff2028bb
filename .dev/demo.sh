#!/usr/bin/env bash
# Usage: demo.sh up|down    (through `make demo` and `make demo-down`)
#
# DEMO_PORT is the appliance's port, and DEMO_FLAGS has more flags for it.
set -euo pipefail

: "${INGLE_CACHE:?run this through make}" "${VERSION:?}"
demo=$PWD/.demo
example=examples/quickstart
subnet=10.213.77.0/30
service_address=10.213.77.2
service_host=api.example.com

step() { printf '\n== %s\n' "$*"; }
die() { echo "demo: $*" >&2; exit 1; }

# running NAME holds if the process that start gave that name is still there.
running() {
	[[ -s $demo/$1.pid ]] && grep -qsaF "$demo" "/proc/$(<"$demo/$1.pid")/cmdline"
}

start() {
	local name=$1
	shift
	rm -f "$demo/$name.pid" "$demo/$name.log"
	# shellcheck disable=SC2016 # the inner shell expands these
	.dev/as-root setsid -f sh -c 'exec </dev/null >"$0.log" 2>&1; echo $$ >"$0.pid"; exec "$@"' "$demo/$name" "$@"
	until [[ -s $demo/$name.pid ]]; do sleep 0.05; done
}

stop() {
	if running "$1"; then .dev/as-root kill "$(<"$demo/$1.pid")"; fi
	while running "$1"; do sleep 0.1; done
}

# await NAME COMMAND... waits until the command succeeds, unless the process ends.
await() {
	local name=$1
	shift
	until "$@"; do
		running "$name" || die "the $name did not start:"$'\n'"$(<"$demo/$name.log")"
		sleep 0.1
	done
}

start_appliance() {
	start appliance bin/ingle serve --config '' --data-dir "$demo/data" "$@"
	await appliance grep -q msg=serving "$demo/appliance.log"
	INGLE_ENDPOINT=$(sed -nE 's/.*msg=serving endpoint=([^ ]+).*/\1/p' "$demo/appliance.log")
	INGLE_API_KEY=$(.dev/as-root cat "$demo/data/api-key")
	export INGLE_ENDPOINT INGLE_API_KEY
	unset INGLE_CA_FILE
}

install_provider() {
	local dir=$demo/providers/terraform.local/ingle/ingle/$VERSION/linux_amd64
	rm -rf "$demo/providers" "$example/.terraform" "$example/.terraform.lock.hcl"
	mkdir -p "$dir"
	cp bin/terraform-provider-ingle "$dir/terraform-provider-ingle_v$VERSION"
	cat >"$demo/terraformrc" <<-EOF
		provider_installation {
		  filesystem_mirror {
		    path    = "$demo/providers"
		    include = ["terraform.local/*/*"]
		  }
		  direct {
		    exclude = ["terraform.local/*/*"]
		  }
		}
	EOF
}

# show SCRIPT runs a script in the sandbox, and prints it and its output.
show() {
	printf 'quickstart$ %s\n' "$1"
	ingle exec quickstart -- sh -c "$1" </dev/null
}

up() {
	mkdir -p "$demo"
	chmod 700 "$demo"
	[[ -s $demo/token ]] || echo "demo-$(od -An -N12 -tx1 /dev/urandom | tr -d ' ')" >"$demo/token"
	local token flags terraform
	token=$(<"$demo/token")
	read -ra flags <<<"${DEMO_FLAGS:-}"
	terraform=$(command -v terraform || command -v tofu)

	step "Starting a local HTTPS service as $service_host, and an appliance"
	stop appliance
	stop service
	rm -f "$demo/service.pem"
	start service bin/demo-service "$subnet" "$service_host" "$demo/token" "$demo/service.pem"
	await service test -s "$demo/service.pem"
	start_appliance --listen "127.0.0.1:${DEMO_PORT:-7070}" --builtin-dir "$INGLE_CACHE/builtin" \
		--upstream-host "$service_host=$service_address" --allow-private "$service_host" --upstream-ca-file "$demo/service.pem" \
		${DEBIAN_MIRROR:+--debian-mirror "$DEBIAN_MIRROR"} "${flags[@]}"
	install_provider
	{
		printf 'export %s=%q\n' INGLE_ENDPOINT "$INGLE_ENDPOINT" INGLE_API_KEY "$INGLE_API_KEY" \
			TF_CLI_CONFIG_FILE "$demo/terraformrc" TF_VAR_api_token "$token"
		# shellcheck disable=SC2016 # expanded when the file is read
		printf 'export PATH=%q:%q:"$PATH"\n' "$PWD/bin" "$INGLE_CACHE/bin"
	} >"$demo/env"
	# shellcheck disable=SC1091 # written above
	. "$demo/env"
	ingle status

	step "Applying $example"
	"$terraform" -chdir="$example" init -input=false >/dev/null
	"$terraform" -chdir="$example" apply -auto-approve -input=false -compact-warnings

	step "Python runs in the sandbox"
	show "python3 -c 'import platform; print(platform.python_version(), platform.node(), platform.release(), 6 * 7)'"

	step "The sandbox holds a stand-in, and the service gets the real token"
	# shellcheck disable=SC2016 # the sandbox expands these
	show 'echo $API_TOKEN' && show 'curl -fsS -H "Authorization: Bearer $API_TOKEN" https://'$service_host/v1/hello
	echo "The service's log: $(tail -n 1 "$demo/service.log")"
	grep -qF "$token" "$demo/service.log" || die "the service did not get the token"
	[[ $(ingle exec quickstart -- env </dev/null) != *"$token"* ]] || die "the sandbox has the token"

	step "Other hosts are refused"
	if show 'curl -sS --fail-with-body https://other.example.com'; then die "the sandbox reached another host"; fi
	ingle sandbox network quickstart --limit 4

	step "A process counts on across a pause"
	# shellcheck disable=SC2016 # the sandbox expands these
	show 'rm -f /run/count; (while echo $((n += 1)) >>/run/count; do sleep 1; done) & echo $! >/run/counter; sleep 3; tail -n 1 /run/count'
	ingle sandbox pause quickstart
	ingle sandbox resume quickstart
	# shellcheck disable=SC2016 # the sandbox expands these
	show 'sleep 3; kill $(cat /run/counter) && echo $(cat /run/count)'

	step "A second plan is empty"
	"$terraform" -chdir="$example" plan -detailed-exitcode -input=false -compact-warnings

	step "The demo is up, after $SECONDS seconds. Try it:"
	printf '  %s\n' ". .demo/env" "ingle exec quickstart -- python3 -c 'print(\"hi\")'" "make demo-down    # removes it all"
}

down() {
	stop appliance
	# VMs outlive their appliance, and it takes one to remove them.
	if [[ -d $demo/data && -n $(.dev/as-root ls -A "$demo/data/vms") ]]; then
		start_appliance --listen 127.0.0.1:0
		bin/ingle sandbox list | awk 'NR > 1 {print $1}' | xargs -r bin/ingle sandbox delete
	fi
	stop appliance
	stop service
	if [[ -d $demo ]]; then .dev/as-root rm -rf "$demo"; fi
	rm -rf "$example"/{.terraform,.terraform.lock.hcl,terraform.tfstate,terraform.tfstate.backup}
	echo "The demo is removed."
}

case ${1:-} in
up | down) "$1" ;;
*) die "usage: demo.sh up|down" ;;
esac
