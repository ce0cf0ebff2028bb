// Package buckettest runs SeaweedFS, an S3 server that checks signatures, for tests.
package buckettest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// The server's one bucket, and the credentials that it accepts.
const (
	Bucket = "ingle"
	KeyID  = "test-key-id"
	Key    = "test-key"
)

// Env returns the variables with which an AWS SDK uses those credentials, and looks nowhere else.
func Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + KeyID, "AWS_SECRET_ACCESS_KEY=" + Key, "AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Setenv puts Env in this process's environment.
func Setenv() {
	for _, pair := range Env() {
		name, value, _ := strings.Cut(pair, "=")
		_ = os.Setenv(name, value) // fails only for a malformed name
	}
}

// NewURL returns a bucket URL with a prefix that nothing else has.
func NewURL() string { return "s3://" + Bucket + "/" + strings.ToLower(rand.Text()) }

// Server is a running SeaweedFS. It takes 15 s to start, so tests share one.
type Server struct {
	Endpoint string
	// S3 reaches the objects directly.
	S3 *s3.Client

	dir     string
	sockets []string
	weed    *exec.Cmd
	exited  chan struct{}
}

// Start returns a server on a local IP address, once Bucket can be written to.
func Start(ip string) (*Server, error) {
	dir, err := os.MkdirTemp("", "seaweedfs")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, exited: make(chan struct{})}
	if err := s.start(ip); err != nil {
		return nil, errors.Join(fmt.Errorf("start SeaweedFS, which make installs as weed: %w", err), os.RemoveAll(dir))
	}
	if err := s.await(); err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		s.Stop()
		return nil, fmt.Errorf("start SeaweedFS: %w\n%s", err, log[max(0, len(log)-4000):])
	}
	return s, nil
}

func (s *Server) start(ip string) error {
	config := filepath.Join(s.dir, "s3.json")
	err := os.WriteFile(config, fmt.Appendf(nil, `{"identities": [{"name": "test", "actions": ["Admin", "Read", "List", "Write"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, KeyID, Key), 0o600)
	if err != nil {
		return err
	}
	port, err := freePorts(ip)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	s.weed = exec.Command("weed", "server", "-dir", s.dir, "-ip", ip, "-ip.bind", ip, "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.minFreeSpace=0", "-s3", "-s3.config", config, "-s3.port.iceberg=0")
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		s.weed.Args = append(s.weed.Args, fmt.Sprintf("-%s.port=%d", part, port+i))
		s.sockets = append(s.sockets, fmt.Sprintf("%s-%d", part, port+i), fmt.Sprintf("%s-grpc-%d", part, port+i+grpcOffset))
	}
	s.weed.Dir, s.weed.Stdout, s.weed.Stderr = s.dir, log, log
	// It adds volumes one at a time, not seven.
	s.weed.Env = append(append(os.Environ(), Env()...), "WEED_MASTER_VOLUME_GROWTH_COPY_1=1")
	s.weed.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// Pdeathsig follows the thread, and one that has entered a namespace is ended.
		runtime.LockOSThread()
		err := s.weed.Start()
		if started <- err; err == nil {
			_ = s.weed.Wait()
		}
		close(s.exited)
	}()
	if err := <-started; err != nil {
		return err
	}
	s.Endpoint = "http://" + net.JoinHostPort(ip, fmt.Sprint(port))
	s.S3 = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(KeyID, Key, ""),
	})
	return nil
}

// Each part of SeaweedFS also listens this far above its port.
const grpcOffset = 10000

// freePorts returns the first of four, below those that the kernel hands out.
func freePorts(ip string) (port int, err error) {
	for range 20 {
		port, err = 10000+mathrand.IntN(9000), nil
		for i := 0; i < 8 && err == nil; i++ {
			var l io.Closer
			if l, err = net.Listen("tcp", net.JoinHostPort(ip, fmt.Sprint(port+i%4+i/4*grpcOffset))); err == nil {
				err = l.Close()
			}
		}
		if err == nil {
			break
		}
	}
	return port, err
}

func (s *Server) await() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for writes := 0; ; {
		_, _ = s.S3.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(Bucket)}) // the write shows whether it exists
		_, err := s.S3.PutObject(ctx, &s3.PutObjectInput{Bucket: new(Bucket), Key: new("ready"), Body: strings.NewReader("ready")})
		// After its first write, SeaweedFS 4.18 holds up all others until it is 15 s old.
		if err == nil {
			writes++
		}
		if writes == 2 {
			_, err = s.S3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: new(Bucket), Key: new("ready")})
			return err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		}
	}
}

// Signal sends the server a signal. SIGSTOP makes an outage in which requests hang.
func (s *Server) Signal(signal syscall.Signal) error { return s.weed.Process.Signal(signal) }

// Stop ends the server and removes its data.
func (s *Server) Stop() {
	_ = s.weed.Process.Kill()
	<-s.exited
	_ = os.RemoveAll(s.dir)
	for _, socket := range s.sockets {
		_ = os.Remove("/tmp/seaweedfs-" + socket + ".sock") // not every part makes both
	}
}
