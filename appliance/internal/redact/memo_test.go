package redact

import (
	"net/http"
	"testing"
)

func TestAMemoFollowsItsEchoes(t *testing.T) {
	var memo Memo
	for _, c := range []struct{ text, standIn, want string }{
		{"first", "1", "1 second"}, {"first", "1", "1 second"}, {"second", "1", "first 1"}, {"second", "2", "first 2"},
	} {
		res := &http.Response{Header: http.Header{"Echo": {"first second"}}, Body: http.NoBody}
		if err := memo.New([]Echo{{c.text, c.standIn}}, Options{}).Response(res); err != nil || res.Header.Get("Echo") != c.want {
			t.Errorf("got %q, want %q: %v", res.Header.Get("Echo"), c.want, err)
		}
	}
}
