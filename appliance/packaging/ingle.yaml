# The keys are the flags of `ingle serve`, which `ingle serve --help` lists.
# A change takes effect at `systemctl restart ingle`, which leaves sandboxes running.

# Emulation is not a security boundary, so this host never falls back to it.
vmm: firecracker

# The API is on loopback until you give it another address, which is served with TLS.
#listen: 0.0.0.0:7070
#tls-name: [ingle.example.com]
#tls-cert-file: /etc/ingle/tls.pem
#tls-key-file: /etc/ingle/tls.key

#metrics-listen: 127.0.0.1:9070
#log-format: json

# A bucket, for one host or a fleet. Its credentials and region come from the
# instance's role, root's ~/.aws, or AWS_* variables in /etc/ingle/environment.
#bucket: s3://acme-ingle

# A fleet needs the bucket too, and the same master key on every host.
#database-url-file: /etc/ingle/database-url
#master-key-file: /etc/ingle/master.key
#host-label: [zone=a]

# Roots from `ingle builtin export`, for a host that reaches no package mirror.
#builtin-dir: /srv/ingle/builtin
