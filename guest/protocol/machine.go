package protocol

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// Every guest has the same addresses, so that saved memory restores anywhere.
const (
	GuestIP    = "198.18.0.2"
	GatewayIP  = "198.18.0.1"
	PrefixBits = 30
	GuestMAC   = "06:00:c6:12:00:02"
	GatewayMAC = "06:00:c6:12:00:01"
	AgentPort  = 49983
)

// ModulesLabel is the file system label that tells the drive with the kernel's
// modules from the root image. The third drive is the only writable one.
const ModulesLabel = "ingle-modules"

// Boot is what init needs before the agent can be asked.
type Boot struct {
	// Build keeps all changes in the overlay's upper layer, in a form that
	// can be exported.
	Build           bool     `json:"build,omitempty"`
	PersistentPaths []string `json:"persistent_paths,omitempty"`
	// Moves counts the times that the disk has been given another root image. Its
	// upper layer is discarded if it was made at another count.
	Moves int `json:"moves,omitempty"`
}

const bootParameter = "ingle.boot="

// KernelArg encodes b for the kernel's command line.
func (b Boot) KernelArg() string {
	encoded, _ := json.Marshal(b) // a struct of plain values always encodes
	return bootParameter + base64.RawURLEncoding.EncodeToString(encoded)
}

// ParseBoot finds a Boot in the kernel's command line.
func ParseBoot(cmdline string) (Boot, error) {
	for arg := range strings.FieldsSeq(cmdline) {
		if encoded, ok := strings.CutPrefix(arg, bootParameter); ok {
			var b Boot
			decoded, err := base64.RawURLEncoding.DecodeString(encoded)
			if err == nil {
				err = json.Unmarshal(decoded, &b)
			}
			return b, err
		}
	}
	return Boot{}, fmt.Errorf("the kernel's command line has no %s", bootParameter)
}
