package agent

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"
	"testing/iotest"
)

type pieces [][]byte

func (p *pieces) Write(piece []byte) (int, error) {
	*p = append(*p, bytes.Clone(piece))
	return len(piece), nil
}

func TestAFileThatTricklesInGoesInLargePieces(t *testing.T) {
	content := make([]byte, 2*bulkBytes+1)
	rand.Read(content)
	var got pieces
	_, err := io.Copy(&got, bulk{iotest.OneByteReader(bytes.NewReader(content))})
	if err != nil || len(got) != 3 || !bytes.Equal(slices.Concat(got...), content) {
		t.Errorf("got %d pieces, and %v", len(got), err)
	}
}

func TestAFileThatIsCutShortNeverEndsCleanly(t *testing.T) {
	ended := make(chan error, 1)
	c := fakeAgent(t, func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		ended <- err
	})
	content := io.MultiReader(bytes.NewReader(make([]byte, bulkBytes+1)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := c.WriteFile(t.Context(), "/file", "", content); err == nil {
		t.Error("the write succeeded")
	}
	if err := <-ended; !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the agent's read ended with %v", err)
	}
}
