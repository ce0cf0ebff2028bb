//go:build long

package broker

import "testing"

func TestBodiesBeyondFourGiB(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) { checkBodiesStream(t, protocol, 5<<30) })
}
