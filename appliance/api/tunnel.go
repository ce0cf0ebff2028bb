package api

import "github.com/ingle-sh/ingle/guest/protocol"

// AgentPort is the one port of a sandbox that no tunnel or preview can reach.
const AgentPort = protocol.AgentPort

// A tunnel is a WebSocket that carries one byte stream each way, in binary
// messages. An empty one means nothing.
const (
	// TunnelProtocol is its subprotocol.
	TunnelProtocol = "ingle.tunnel.v1"
	// TunnelEOF, as a text message, ends the sender's stream and leaves the other open.
	TunnelEOF = "eof"
)

// SSHHostKey is the key that the appliance answers SSH with, for every sandbox.
type SSHHostKey struct {
	// PublicKey is written as in known_hosts: "ssh-ed25519 AAAA...".
	PublicKey string `json:"public_key"`
}
