package qemu

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"testing"
)

func TestAnAnswerToAnEarlierClientIsIgnored(t *testing.T) {
	v := &vm{dir: t.TempDir()}
	listener, err := net.Listen("unix", filepath.Join(v.dir, socketFile))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, `{"QMP":{}} {"id":"earlier","return":"late"} {"id":"earlier","error":{"desc":"late"}}`)
		var request struct{ ID, Execute string }
		for requests := json.NewDecoder(conn); requests.Decode(&request) == nil; {
			fmt.Fprintf(conn, `{"event":"STOP"} {"id":%q,"return":%q}`, request.ID, request.Execute)
		}
	}()
	var got string
	if err := v.session(t.Context(), func(m *monitor) error { return m.call("stop", nil, nil, &got) }); err != nil || got != "stop" {
		t.Errorf("got %q and %v", got, err)
	}
}
