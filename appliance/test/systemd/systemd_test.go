// Package systemd tests the bootstrap script and the .deb on a Debian host with
// systemd and Firecracker. The script runs only inside that emulated host.
package systemd

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	sandbox = "counter"
	// counter keeps its count in memory alone, and adds one each time it is asked.
	counter = `mkfifo /ask /answer; (n=0; while read </ask; do n=$((n+1)); echo $n >/answer; done) >/dev/null 2>&1 &`
	mainPID = "systemctl show -P MainPID ingle"
)

// deployment is one installation, as its user knows it.
type deployment struct {
	*host
	user                    *harness.Appliance
	apiKey, ca, id, lastVMM string
	count                   int
}

// Hosts are slow to boot, so the steps share them and the first failure ends the test.
func TestBootstrap(t *testing.T) {
	start := time.Now()
	step := func(name string, run func(*testing.T)) {
		run(t)
		if t.Failed() {
			t.Fatalf("failed: %s", name)
		}
		log.Printf("%3.0f s: %s", time.Since(start).Seconds(), name)
	}
	disks, d := makeDisks(t), &deployment{}
	step("a host boots", func(t *testing.T) { d.host = newInstance(t, disks) })
	step("a volume that is not blank is refused", d.refuseVolumes)
	step("a host without KVM is refused", func(t *testing.T) {
		d.refuses(t, "mv /dev/kvm /dev/hidden; trap 'mv /dev/hidden /dev/kvm' EXIT; "+bootstrap, "this host has no KVM")
	})
	step("a wrong checksum is refused", d.refuseChecksum)
	step("the script brings up an appliance", d.bringUp)
	step("no secret is left about", d.findNoSecret)
	step("a sandbox counts", d.createSandbox)
	step("it outlives the script run again", d.repeat)
	step("it outlives a reload", d.reload)
	step("it outlives a restart", d.restartedBy("systemctl restart ingle"))
	step("it outlives kill -9", d.restartedBy(`pid=$(`+mainPID+`); kill -9 $pid
		until [[ $(`+mainPID+`) != @($pid|0) ]] && systemctl -q is-active ingle; do sleep 1; done`))
	step("it outlives a reinstall", d.restartedBy("apt-get -qq -y install --reinstall /srv/cloud/ingle.deb"))
	step("it outlives a removal, which names its VM", d.restartedBy(`apt-get -qq -y remove ingle >/root/output
		grep "the VM $(ls /var/lib/ingle/vms) still runs" /root/output && apt-get -qq -y install /srv/cloud/ingle.deb && systemctl start ingle`))
	step("it outlives a reboot", d.rebootHost)
	step("the instance is replaced", func(t *testing.T) {
		d.powerOff(t)
		harness.Check(t, os.Truncate(filepath.Join(disks, "data"), 20<<30))
		d.host = newInstance(t, disks)
	})
	step("a missing or wrong master key is refused", d.refuseMasterKeys)
	step("the sandbox goes on with its memory", d.takeOver)
	step("a wrong certificate leaves the appliance running", d.refuseCertificate)
	step("it outlives new settings, certificate and master key", d.reconfigure)
	step("the appliance does not start without its volume", d.loseVolume)
}

func (d *deployment) refuseVolumes(t *testing.T) {
	const why = "is neither blank nor XFS, or cannot be read"
	head := "head -c 2M " + volume + " | cksum"
	for _, fill := range []string{"mkswap -q " + volume, "blkdiscard -f " + volume + "; echo no signature | dd of=" + volume + " bs=1M seek=1"} {
		before := d.sh(t, "("+fill+") >/dev/null 2>&1; "+head)
		d.refuses(t, bootstrap, why)
		harness.Equal(t, "the volume after "+fill, d.sh(t, head), before)
	}
	d.refuses(t, "mknod /dev/unreadable b 240 0; "+bootstrapWith("DATA_DEVICE=/dev/unreadable"), why)
}

// refuseChecksum starts from noise, which is how a new encrypted EBS volume reads.
func (d *deployment) refuseChecksum(t *testing.T) {
	d.sh(t, "cat /srv/cloud/noise >"+volume)
	d.refuses(t, bootstrapWith("PACKAGE_URL=file:///srv/cloud/cloud"), "not PACKAGE_SHA256; it was not installed")
	d.sh(t, "test ! -e /usr/bin/ingle; umount /var/lib/ingle; blkdiscard -f "+volume)
}

// bringUp has the volume come late, and the cloud deny the first call of each kind.
func (d *deployment) bringUp(t *testing.T) {
	output := d.sh(t, `touch /srv/cloud/deny-{get,put,fetch} /root/output
		(until grep -q 'waiting to find the volume' /root/output; do sleep 1; done; ln -s `+volume+` /dev/late) &
		(`+bootstrapWith("DATA_DEVICE=/dev/late")+`) 2>&1 | tee /root/output`)
	harness.Contains(t, "the script's output", output, "making XFS", "waiting to download", "waiting to read", "waiting to store", "the appliance is ready")
	harness.Equal(t, "a complaint about the volume's size", strings.Contains(output, "could not grow"), false)
	harness.Contains(t, "the volume", d.sh(t, "xfs_growfs -n /var/lib/ingle"), "reflink=1")
	harness.Equal(t, "the package's changed files", d.sh(t, "dpkg-query -Wf '${Conffiles}\\n' ingle | awk '{print $2, $1}' | md5sum -c --quiet"), "")
	d.calls(t, "fetch put master-key put api-key put ca")
	d.apiKey, d.ca = d.sh(t, "/etc/ingle/cloud get api-key"), d.sh(t, "/etc/ingle/cloud get ca")
	health := d.connect(t, d.ca)
	harness.Equal(t, "the VMM", health.VMM.Name, "firecracker")
	d.id = health.InstallationID
}

// calls checks what the cloud has stored and served since the last check.
func (d *deployment) calls(t *testing.T, want string) {
	t.Helper()
	harness.Equal(t, "the calls to the cloud", d.sh(t, "xargs </srv/cloud/calls; : >/srv/cloud/calls"), want)
}

func (d *deployment) connect(t *testing.T, ca string) *api.Health {
	t.Helper()
	d.user = &harness.Appliance{Client: harness.Must(client.New(client.Config{Endpoint: "https://" + apiPort, APIKey: d.apiKey, CACert: ca}))(t)}
	return harness.Must(d.user.Client.Health(t.Context()))(t)
}

func (d *deployment) findNoSecret(t *testing.T) {
	found := d.sh(t, `cd /srv/cloud/secrets
		grep -oE '[A-Za-z0-9+/]{43}=' master-key >/root/master; cat /root/master api-key >/root/secrets
		journalctl | cat - /root/output | grep -cFf /root/secrets || true
		find /etc/ingle /etc/systemd /run /tmp /var/tmp /var/log /var/lib/ingle-bootstrap -type f -perm /o=r -exec grep -lsFf /root/secrets {} + || true
		grep -sdskip -lFf /root/master /var/lib/ingle/* || true`)
	harness.Equal(t, "log lines and files with a secret", found, "0")
}

func (d *deployment) createSandbox(t *testing.T) {
	c, ctx := d.user.Client, t.Context()
	archive := harness.Must(c.UploadArchive(ctx, harness.TinyRoot(t)))(t)
	size := api.Size{VCPU: 1, MemoryMiB: api.MinMemoryMiB, DiskMiB: api.MinDiskMiB}
	harness.Must(c.CreateTemplate(ctx, api.TemplateSpec{Name: "tiny", FromArchive: "tiny.tar", ArchiveSHA256: archive.SHA256, Size: size}))(t)
	harness.Must(c.WaitTemplate(ctx, "tiny", nil))(t)
	harness.Must(c.CreateSandbox(ctx, api.SandboxSpec{Name: sandbox, Template: "tiny"}))(t)
	harness.Must(c.WaitSandbox(ctx, sandbox, nil))(t)
	d.user.Sh(t, sandbox, counter)
	d.resumed(t)
}

// vmm returns the VMM's process ID and limits, which systemd must leave alone too.
func (d *deployment) vmm(t *testing.T) string {
	t.Helper()
	return d.sh(t, `pid=$(grep -hoP '"pid":\K\d+' /var/lib/ingle/vms/????????-*/process.json); echo $pid; cd /sys/fs/cgroup$(cut -d: -f3 /proc/$pid/cgroup); cat {cpu,memory,pids}.max`)
}

// resumed checks that the guest's process counts on, in whichever VMM.
func (d *deployment) resumed(t *testing.T) {
	t.Helper()
	d.count++
	harness.Equal(t, "the count", d.user.Sh(t, sandbox, "echo >/ask; cat /answer"), strconv.Itoa(d.count))
	d.lastVMM = d.vmm(t)
}

// alive checks that it counts on in the same VMM.
func (d *deployment) alive(t *testing.T) {
	t.Helper()
	before := d.lastVMM
	d.resumed(t)
	harness.Equal(t, "the VMM", d.lastVMM, before)
}

// restarts runs a script, and reports whether the appliance is then another process.
func (d *deployment) restarts(t *testing.T, script string) bool {
	t.Helper()
	pids := strings.Fields(d.sh(t, mainPID+"\n("+script+"\n) \necho\n"+mainPID))
	return pids[0] != pids[len(pids)-1]
}

func (d *deployment) restartedBy(script string) func(*testing.T) {
	return func(t *testing.T) {
		harness.Equal(t, "a restart", d.restarts(t, script), true)
		d.alive(t)
	}
}

func (d *deployment) repeat(t *testing.T) {
	harness.Equal(t, "a restart", d.restarts(t, bootstrap), false)
	d.calls(t, "")
	d.alive(t)
}

func (d *deployment) reload(t *testing.T) {
	before := d.sh(t, mainPID+"; systemctl reload ingle")
	d.alive(t)
	harness.Equal(t, "the appliance's process", d.sh(t, mainPID), before)
}

// rebootHost has the unit come up by itself, as when the secret manager is out of reach.
func (d *deployment) rebootHost(t *testing.T) {
	d.reboot(t)
	harness.Equal(t, "the system", d.sh(t, "systemctl is-system-running --wait; systemctl is-active ingle"), "running\nactive")
	d.connect(t, d.ca)
	d.resumed(t)
}

func (d *deployment) refuseMasterKeys(t *testing.T) {
	const secret = "/srv/cloud/secrets/master-key"
	d.refuses(t, "mv "+secret+" /root; "+bootstrap, "the volume has a database, but the secret master-key has no value")
	d.refuses(t, "ingle master-key generate "+secret+"; "+bootstrap, "this key file does not open the database")
	d.sh(t, "mv /root/master-key "+secret)
}

func (d *deployment) takeOver(t *testing.T) {
	d.sh(t, bootstrap)
	d.calls(t, "fetch")
	harness.Equal(t, "the volume's size after it has grown", d.sh(t, "df --output=size -BG /var/lib/ingle | tail -n 1"), "20G")
	harness.Equal(t, "the installation", d.connect(t, d.ca).InstallationID, d.id)
	d.resumed(t)
}

func (d *deployment) refuseCertificate(t *testing.T) {
	before := d.sh(t, mainPID)
	d.refuses(t, "echo no PEM | /etc/ingle/cloud put tls; "+bootstrapWith("TLS_FROM_SECRET=true"), "the settings were not applied")
	harness.Equal(t, "the appliance's process", d.sh(t, "test ! -e /etc/ingle/tls.pem; "+mainPID), before)
}

func (d *deployment) reconfigure(t *testing.T) {
	cert, key := ownCertificate(t)
	d.sh(t, fmt.Sprintf(`printf %%s '%s' | /etc/ingle/cloud put tls
		ingle master-key add /srv/cloud/secrets/master-key
		printf '"log-format": "json"\n' >/etc/ingle/extra.yaml`, cert+key))
	harness.Equal(t, "a restart", d.restarts(t, bootstrapWith("TLS_FROM_SECRET=true")), true)
	d.connect(t, cert)
	d.alive(t)
	harness.Contains(t, "the log", d.sh(t, "journalctl -u ingle -o cat"), `"msg":"serving"`)
	// This is refused while a value is under the old key.
	d.sh(t, "ingle master-key drop /srv/cloud/secrets/master-key")
}

func (d *deployment) loseVolume(t *testing.T) {
	harness.Check(t, d.user.Client.DeleteSandbox(t.Context(), sandbox))
	d.sh(t, "systemctl stop var-lib-ingle.mount; dd if=/dev/zero of="+volume+" count=1 conv=fsync")
	d.refuses(t, bootstrap, "is neither blank nor XFS")
	d.refuses(t, "rm /etc/systemd/system/var-lib-ingle.mount; systemctl daemon-reload; systemctl start ingle", "Assertion failed")
	harness.Equal(t, "the root disk's data directory", d.sh(t, "ls -A /var/lib/ingle"), "")
}
