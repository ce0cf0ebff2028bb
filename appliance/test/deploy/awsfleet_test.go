package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestAWSFleet(t *testing.T) {
	t.Parallel()
	m := open(t, "aws-fleet")
	m.tester = "terraform-1.15" // the mocks of 1.11 fail on write-only arguments
	m.test(t, "aws_db_instance.fleet", "aws_s3_bucket.fleet", "aws_secretsmanager_secret.master_key")
	harness.Equal(t, "the database", read(t, m.dir, "database"), "db.test:5432/ingle?sslmode=verify-full&sslrootcert=/etc/ingle/database-ca.pem")

	root := t.TempDir()
	h := host{cloud: mockAWS(t), etc: filepath.Join(root, "etc/ingle")}
	script := m.command("sh", "-c", perBootScript(t, m))
	script.Env = append(script.Env, "DESTDIR="+root)
	succeed(t, script)
	harness.Equal(t, "bootstrap.env",
		succeed(t, exec.Command("bash", "-euc", `. "$0"; echo "$FLEET $AWS_REGION $DATABASE_CA_URL"`, filepath.Join(h.etc, "bootstrap.env"))),
		"member eu-west-1 https://truststore.pki.rds.amazonaws.com/eu-west-1/eu-west-1-bundle.pem\n")
	var settings map[string]any
	harness.Check(t, yaml.Unmarshal([]byte(read(t, h.etc, "extra.yaml")), &settings))
	harness.Equal(t, "extra.yaml", fmt.Sprint(settings),
		"map[bucket:s3://ingle-1 database-url-file:/etc/ingle/database-url host-label:[pool=batch zone=eu-west-1a] host-name:b max-connections:7]")

	harness.Check(t, os.WriteFile(filepath.Join(h.etc, "cloud.json"), []byte(h.override(t, read(t, h.etc, "cloud.json"))), 0o600))
	h.change(func() { h.values["database-url"] = "postgres://db.test" })
	harness.Equal(t, "database-url", h.expect(t, "the module's secret", 0, "get", "database-url"), "postgres://db.test")
}

// fleetBoot runs the steps of bootstrap.sh that differ in a fleet, on a secret manager that
// is a directory. The master key shows there at the first wait for it.
const fleetBoot = `
etc=$PWD data=$PWD state=$PWD tmp=$PWD/tmp settings=(A=b)
mkdir -p tmp secrets
printf '%s\n' '#!/bin/sh' 'if [ $1 = put ]; then cat >secrets/$2; else cat secrets/$2 2>/dev/null || exit 3; fi' >cloud
chmod +x cloud
echo url >secrets/database-url
echo certificates >bundle
ingle() { echo own-key >"$3"; }
sleep() { echo shared-key >secrets/master-key; }
DATABASE_CA_URL=$PWD/bundle
fetch_database
fetch_master_key
echo $(cat master.key secrets/master-key database-url database-ca.pem; stat -c %a master.key database-url)
`

func TestOnlyAFleetsFirstHostMakesTheMasterKey(t *testing.T) {
	functions, _, found := strings.Cut(read(t, modules, "bootstrap.sh"), "\n((EUID == 0))")
	if !found {
		t.Fatal("bootstrap.sh does not end its functions with the check for root")
	}
	for role, key := range map[string]string{"first": "own-key", "member": "shared-key"} {
		cmd := exec.Command("bash", "-c", functions+"\nFLEET="+role+fleetBoot)
		cmd.Dir = t.TempDir()
		harness.Contains(t, role, succeed(t, cmd), key+" "+key+" url certificates 600 600\n")
	}
}
