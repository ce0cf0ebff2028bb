package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestFollowingUntilATimeMissesNothingToAShutdown(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderInstallation, "test")
		last := 3
		if r.FormValue("follow") == "true" {
			last = 1 // and then it stops
		}
		for id, _ := strconv.Atoi(r.FormValue("after")); id < last; id++ {
			fmt.Fprintf(w, `{"id":%d}`, id+1)
		}
	}))
	defer server.Close()
	c, err := New(Config{Endpoint: server.URL, APIKey: "key"})
	if err != nil {
		t.Fatal(err)
	}
	got := ""
	for event, err := range c.FollowAudit(t.Context(), api.AuditFilter{Until: time.Now()}, 0) {
		got += fmt.Sprint(event.ID, err, " ")
	}
	if got != "1 <nil> 2 <nil> 3 <nil> " {
		t.Errorf("got %s", got)
	}
}
