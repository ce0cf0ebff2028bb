package github

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

const (
	maxBodyBytes = 1 << 20
	// maxTokens also bounds how deep the parser recurses.
	maxTokens = 15000
)

// bodyCheck judges the members of a JSON body, and removes any that it cannot vouch for.
type bodyCheck func(members map[string]json.RawMessage) error

// CheckBody reads the body of out, the request that is sent for c, if that
// decides whether it writes. The body is then encoded afresh, so that GitHub
// cannot read a repeated member differently.
func (s Scope) CheckBody(c Call, out *http.Request) error {
	check, err := s.judge(c)
	if check == nil {
		return err
	}
	if out.Body == nil || len(out.Header["Content-Encoding"]) > 0 {
		return errors.New("its body is missing or compressed, so it cannot be shown to only read; send plain JSON")
	}
	body, err := io.ReadAll(io.LimitReader(out.Body, maxBodyBytes+1))
	if len(body) > maxBodyBytes {
		return fmt.Errorf("its body is over the %d MiB that the broker checks for writes", maxBodyBytes>>20)
	}
	var members map[string]json.RawMessage
	if err != nil || json.Unmarshal(body, &members) != nil {
		return errors.New("its body is not one JSON object, so it cannot be shown to only read")
	}
	if err := check(members); err != nil {
		return err
	}
	if body, err = json.Marshal(members); err != nil {
		return fmt.Errorf("encode the body: %w", err)
	}
	if types := out.Header["Content-Type"]; len(types) != 1 || !strings.HasPrefix(types[0], "application/vnd.git-lfs+json") {
		out.Header.Set("Content-Type", "application/json")
	}
	out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	out.Header.Del("Content-Length")
	return nil
}

func keepOnly(members map[string]json.RawMessage, names ...string) {
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return !slices.Contains(names, name) })
}

func checkLFSDownload(members map[string]json.RawMessage) error {
	keepOnly(members, "operation", "objects", "transfers", "ref", "hash_algo")
	var operation string
	if json.Unmarshal(members["operation"], &operation) != nil || operation != "download" {
		return errWrite
	}
	return nil
}

func checkGraphQLQuery(members map[string]json.RawMessage) error {
	keepOnly(members, "query", "variables", "operationName")
	var text string
	if json.Unmarshal(members["query"], &text) != nil {
		return errors.New(`its body has no "query" string`)
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	if err != nil || len(document.Operations) == 0 {
		return fmt.Errorf("its query is not valid GraphQL of at most %d tokens, so it cannot be shown to only read", maxTokens)
	}
	// Parsers disagree on whether a lone carriage return ends a comment.
	if strings.Contains(strings.ReplaceAll(text, "\r\n", ""), "\r") {
		return errors.New("its query has a lone carriage return; end its lines with newlines")
	}
	if slices.ContainsFunc(document.Operations, func(o *ast.OperationDefinition) bool { return o.Operation != ast.Query }) {
		return errWrite
	}
	return nil
}
