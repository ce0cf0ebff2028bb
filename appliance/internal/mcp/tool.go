package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	// briefSeconds is how long a tool waits unless it is told to. Many clients
	// give up on a call after a minute, and the model then learns nothing.
	briefSeconds = 50
	// patience bounds a call that has no timeout of its own.
	patience      = 10 * time.Minute
	maxErrorBytes = 4 << 10
)

// effect is what a tool may do, at its worst.
type effect int

const (
	reads    effect = iota // changes nothing, and wakes nothing
	adds                   // makes something or wakes a sandbox, and loses nothing
	destroys               // may replace or remove something
)

// tool is one operation. Its input and output are declared by define.
type tool struct {
	name, title, description string
	effect                   effect
	idempotent, openWorld    bool
	// onSandbox gives it the argument "sandbox", unless a token implies that.
	onSandbox bool
	// tokens says that a sandbox's token can use it, but for the arguments in keyOnly.
	tokens  bool
	keyOnly []string
	// timed says that the guest's clock bounds it, in place of patience.
	timed bool

	input, output func() *jsonschema.Schema
	run           func(context.Context, *call, arguments) (any, error)
}

// call is one use of a tool.
type call struct {
	*client.Client
	// sandbox is the one that the arguments name, or the token's.
	sandbox  string
	progress *progress
	// attached follows the result's text.
	attached []sdk.Content
}

// none is the input or output of a tool that has none.
type none struct{}

// define completes a tool with its work, from whose types its schemas come.
func define[In, Out any](t tool, run func(context.Context, *call, In) (Out, error)) tool {
	t.input, t.output = schemaOf[In], schemaOf[Out]
	t.run = func(ctx context.Context, c *call, args arguments) (any, error) {
		var in In
		if err := args.decode(&in); err != nil {
			return nil, err
		}
		return run(ctx, c, in)
	}
	return t
}

func (t tool) addTo(server *sdk.Server, confined bool) {
	input := t.input()
	switch {
	case confined:
		for _, name := range append([]string{argSandbox}, t.keyOnly...) {
			removeProperty(input, name)
		}
	case t.onSandbox:
		input.Properties[argSandbox] = &jsonschema.Schema{Type: "string", Description: "The sandbox's name or ID"}
		input.PropertyOrder = slices.Insert(input.PropertyOrder, 0, argSandbox)
		input.Required = slices.Insert(input.Required, 0, argSandbox)
	}
	server.AddTool(&sdk.Tool{
		Name: t.name, Title: t.title, Description: t.description, InputSchema: input, OutputSchema: extensible(t.output()),
		Annotations: &sdk.ToolAnnotations{
			Title: t.title, ReadOnlyHint: t.effect == reads, DestructiveHint: new(t.effect == destroys),
			IdempotentHint: t.idempotent || t.effect == reads, OpenWorldHint: new(t.openWorld),
		},
	}, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		result, err := t.serve(ctx, req, input)
		if err != nil {
			result = &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: explain(err)}}}
		}
		return result, nil
	})
}

func (t tool) serve(ctx context.Context, req *sdk.CallToolRequest, input *jsonschema.Schema) (*sdk.CallToolResult, error) {
	args, err := parseArguments(req.Params.Arguments, input)
	if err != nil {
		return nil, err
	}
	who := callerOf(ctx)
	c := &call{sandbox: who.sandbox, progress: reportProgress(ctx, req)}
	defer c.progress.stop()
	if t.onSandbox && c.sandbox == "" {
		if c.sandbox, err = args.takeSandbox(); err != nil {
			return nil, err
		}
	}
	if !t.timed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer came in %s", patience))
		defer cancel()
	}
	if c.Client, err = who.connect(ctx); err != nil {
		return nil, err
	}
	out, err := t.run(ctx, c, args)
	if err != nil {
		return nil, err
	}
	// As JSON, a guest's text cannot pass for another part of the result.
	text := encode(out)
	return &sdk.CallToolResult{
		StructuredContent: json.RawMessage(text),
		Content:           append([]sdk.Content{&sdk.TextContent{Text: text}}, c.attached...),
	}, nil
}

// encode returns a result as JSON. '<', '>' and '&' stay as they are, for a model to read.
func encode(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // results are plain data, decoded from JSON
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// explain words an error for a model, starting with its code if the API gave one.
func explain(err error) string {
	message := err.Error()
	if reported, ok := errors.AsType[*api.Error](err); ok {
		message = string(reported.Code) + ": " + message
	}
	return clip(message, maxErrorBytes)
}

// within returns a number from 1 to most, or fallback in place of zero.
func within(field string, value, fallback, most int) (int, error) {
	switch {
	case value == 0:
		return fallback, nil
	case value < 0 || value > most:
		return 0, api.Invalid(field, "%d is out of range; use 1 to %d", value, most)
	}
	return value, nil
}

// checkRef keeps text such as ".." out of a URL's path, where a proxy might resolve it.
func checkRef(field, ref string) error {
	if api.IsID(ref) || api.CheckName(ref) == nil {
		return nil
	}
	return api.Invalid(field, "%.80q is neither a name nor an ID", ref)
}
