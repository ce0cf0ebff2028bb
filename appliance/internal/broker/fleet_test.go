package broker

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestAnotherHostsListenerIsNotDialledInAConsentedNetwork(t *testing.T) {
	r := newRig(t, allow(anyUse), resolvingTo("192.0.2.10"))
	r.serveWeb(sayOK)
	r.broker.cfg.Guard.SetFleet([]netip.AddrPort{netip.MustParseAddrPort("192.0.2.10:443")})
	get(t, r.client("h2"), "https://api.test").checkRefused(t, http.StatusForbidden, api.CauseAddress, "a host of the fleet")
	r.checkNothingLeft()
	get(t, r.client("h2"), "http://api.test").check(t, "ok")
}
