package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const grpcPort = 50051

// grpcEcho answers with the credential and the payload that it got.
type grpcEcho struct {
	pb.UnimplementedTestServiceServer
	header string
}

func (e grpcEcho) answer(ctx context.Context, in *pb.Payload) (*pb.Payload, error) {
	if !slices.Equal(metadata.ValueFromIncomingContext(ctx, "authorization"), []string{e.header}) {
		return nil, status.Error(codes.Unauthenticated, "not the real credential")
	}
	if len(in.GetBody()) == 0 {
		return nil, status.Error(codes.NotFound, e.header)
	}
	return &pb.Payload{Body: fmt.Appendf(nil, "%s %s", e.header, in.GetBody())}, nil
}

func (e grpcEcho) UnaryCall(ctx context.Context, in *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	out, err := e.answer(ctx, in.GetPayload())
	return &pb.SimpleResponse{Payload: out}, err
}

func (e grpcEcho) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		in, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		out, err := e.answer(stream.Context(), in.GetPayload())
		if err != nil {
			return err
		}
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: out}); err != nil {
			return err
		}
	}
}

func (g *guest) golang(t *testing.T) {
	header, echo := g.echoService(t)
	server, listener := grpc.NewServer(), harness.ListenTLS(t, grpcPort)
	pb.RegisterTestServiceServer(server, grpcEcho{header: header})
	go func() { _ = server.Serve(listener) }() // it ends with the test
	t.Cleanup(server.Stop)
	g.install(t, harness.Bin("go-caller"))
	target := fmt.Sprintf("%s:%d", harness.Service, grpcPort)
	cut := echo[:len(header)] // a gRPC message keeps its length

	g.prints(t, "go-caller http "+service+"/gzip", echo+" HTTP HTTP/2.0")
	g.prints(t, "go-caller websocket wss://"+harness.Service+"/socket", echo+" one", echo+" two")
	g.prints(t, "go-caller unary "+target, cut+" plain", cut+" packed", "NotFound "+echo)
	g.prints(t, "go-caller stream "+target, cut+" one", cut+" two", "EOF")
	g.fails(t, "go-caller unary "+harness.Service+":50052", "PermissionDenied", "ingle: ", "ports = [50052]")
}
