// Package bucket reads and writes whole objects under one prefix of an S3 bucket.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Config says where the objects are. Credentials and the region come from where the AWS SDK looks for them.
type Config struct {
	// URL is s3://NAME or s3://NAME/PREFIX, and Folder is added to its prefix.
	URL, Folder string
	// Endpoint is the URL of a server other than AWS's.
	Endpoint string
	// Patience is how long a connection may be silent, 6 s by default. A call gives up after about three times that.
	Patience time.Duration
}

// Client is safe for concurrent use. Its keys are relative to the prefix and folder.
type Client struct {
	s3           *s3.Client
	credentials  aws.CredentialsProvider
	transport    *http.Transport
	name, prefix string
	patience     time.Duration

	failures atomic.Int64
	last     atomic.Pointer[error]
}

var (
	urlPattern = regexp.MustCompile(`^s3://([A-Za-z0-9][\w.-]{1,253}[A-Za-z0-9])((?:/[\w=-][\w.=-]*)*)/?$`)

	errURL      = errors.New("the bucket must be s3://NAME or s3://NAME/PREFIX, of letters, digits and . _ - in at most 512 characters")
	errEndpoint = errors.New("the bucket's endpoint must be an http:// or https:// URL with no user, password or query, such as https://s3.example.com")
)

// CheckURL checks the form of Config.URL and Config.Endpoint. Its errors quote neither, since a wrong one may hold a password.
func CheckURL(bucket, endpoint string) error {
	if len(bucket) > 512 || !urlPattern.MatchString(bucket) {
		return errURL
	}
	if endpoint == "" {
		return nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(endpoint, "?#") {
		return errEndpoint
	}
	return nil
}

// Open makes no request.
func Open(ctx context.Context, c Config) (*Client, error) {
	if err := CheckURL(c.URL, c.Endpoint); err != nil {
		return nil, err
	}
	if c.Patience == 0 {
		c.Patience = 6 * time.Second
	}
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(c.Patience)))
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings for the bucket: %w", err)
	}
	if settings.Region == "" {
		if c.Endpoint == "" {
			return nil, errors.New("the bucket's region is not known; set AWS_REGION")
		}
		settings.Region = "us-east-1"
	}
	parts := urlPattern.FindStringSubmatch(c.URL)
	b := &Client{credentials: settings.Credentials, name: parts[1], prefix: strings.TrimPrefix(parts[2]+"/"+c.Folder+"/", "/"), patience: c.Patience}
	// The SDK's transport has the authorities of AWS_CA_BUNDLE.
	b.transport = impatient(settings.HTTPClient.(*awshttp.BuildableClient).GetTransport(), c.Patience)
	b.s3 = s3.NewFromConfig(settings, func(o *s3.Options) {
		o.HTTPClient = &http.Client{Transport: b.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Many servers lack the optional checksums.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if c.Endpoint != "" {
			o.BaseEndpoint, o.UsePathStyle = &c.Endpoint, true
		}
	})
	return b, nil
}

// Close closes idle connections.
func (b *Client) Close() { b.transport.CloseIdleConnections() }

// URL returns the full name of an object.
func (b *Client) URL(key string) string { return "s3://" + b.name + "/" + b.prefix + key }

// Put writes an object.
func (b *Client) Put(ctx context.Context, key string, data []byte) error {
	return b.call(ctx, "write", key, func(ctx context.Context) error {
		_, err := b.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: new(b.prefix + key), Body: bytes.NewReader(data)})
		return err
	})
}

// Get reads an object, up to limit bytes of it. It fails with ErrNoObject.
func (b *Client) Get(ctx context.Context, key string, limit int64) (data []byte, err error) {
	err = b.call(ctx, "read", key, func(ctx context.Context) error {
		out, err := b.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + key)})
		if err != nil {
			return err
		}
		defer out.Body.Close()
		buf := bytes.NewBuffer(make([]byte, 0, max(0, min(aws.ToInt64(out.ContentLength), limit))+bytes.MinRead))
		_, err = buf.ReadFrom(io.LimitReader(out.Body, limit))
		data = buf.Bytes()
		return err
	})
	return data, err
}

// Has reports whether an object exists and is not empty.
func (b *Client) Has(ctx context.Context, key string) (bool, error) {
	// The answer to a HEAD would not tell a missing object from a missing bucket.
	err := b.call(ctx, "read", key, func(ctx context.Context) error {
		out, err := b.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + key), Range: new("bytes=0-0")})
		if codeOf(err) == "InvalidRange" {
			return &types.NoSuchKey{}
		}
		if err != nil {
			return err
		}
		defer out.Body.Close()
		_, err = io.Copy(io.Discard, io.LimitReader(out.Body, 2))
		return err
	})
	if errors.Is(err, ErrNoObject) {
		return false, nil
	}
	return err == nil, err
}

// Entry is an object, or a folder, whose name ends in a slash.
type Entry struct {
	Name string
	Size int64
}

// List calls visit with each page of what is directly in a folder, which is empty or ends in a slash.
func (b *Client) List(ctx context.Context, folder string, visit func([]Entry) error) error {
	in := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(b.prefix + folder), Delimiter: new("/")}
	for {
		var out *s3.ListObjectsV2Output
		err := b.call(ctx, "list", folder, func(ctx context.Context) (err error) {
			out, err = b.s3.ListObjectsV2(ctx, in)
			return err
		})
		if err != nil {
			return err
		}
		var page []Entry
		for _, p := range out.CommonPrefixes {
			page = append(page, Entry{Name: strings.TrimPrefix(aws.ToString(p.Prefix), *in.Prefix)})
		}
		for _, o := range out.Contents {
			page = append(page, Entry{Name: strings.TrimPrefix(aws.ToString(o.Key), *in.Prefix), Size: aws.ToInt64(o.Size)})
		}
		if err := visit(page); err != nil || !aws.ToBool(out.IsTruncated) {
			return err
		}
		if in.ContinuationToken = out.NextContinuationToken; aws.ToString(in.ContinuationToken) == "" {
			return fmt.Errorf("list %s: the server cut the list short and gave no way to go on; it must support ListObjectsV2", b.URL(folder))
		}
	}
}

// Delete removes objects from a folder. They need not exist.
func (b *Client) Delete(ctx context.Context, folder string, entries []Entry) error {
	// A server says nothing until it has removed a whole batch.
	for batch := range slices.Chunk(entries, 100) {
		in := &s3.DeleteObjectsInput{Bucket: &b.name, Delete: &types.Delete{Quiet: new(true)}}
		for _, e := range batch {
			in.Delete.Objects = append(in.Delete.Objects, types.ObjectIdentifier{Key: new(b.prefix + folder + e.Name)})
		}
		err := b.call(ctx, "delete from", folder, func(ctx context.Context) error {
			out, err := b.s3.DeleteObjects(ctx, in)
			if err != nil {
				return err
			}
			return firstRefusal(out.Errors)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
