// Command caller runs in a guest. It calls an echo service with $TOKEN, as any
// Go program would, and prints the answers.
//
//	caller http|websocket|unary|stream TARGET
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding/gzip"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

var authorization = "Bearer " + os.Getenv("TOKEN")

func main() {
	calls := map[string]func(string) error{"http": post, "websocket": converse, "unary": withGRPC(unary), "stream": withGRPC(stream)}
	if len(os.Args) != 3 || calls[os.Args[1]] == nil {
		log.Fatal("usage: caller http|websocket|unary|stream TARGET")
	}
	if err := calls[os.Args[1]](os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func post(url string) error {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader("HTTP"))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", authorization)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	fmt.Println(string(body), res.Proto)
	return err
}

func converse(url string) error {
	config, err := websocket.NewConfig(url, url)
	if err != nil {
		return err
	}
	config.Header.Set("Authorization", authorization)
	conn, err := websocket.DialConfig(config)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, text := range []string{"one", "two"} {
		if err := websocket.Message.Send(conn, text); err != nil {
			return err
		}
		if err := websocket.Message.Receive(conn, &text); err != nil {
			return err
		}
		fmt.Println(text)
	}
	return nil
}

func withGRPC(call func(context.Context, pb.TestServiceClient) error) func(string) error {
	return func(target string) error {
		conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(credentials.NewTLS(nil)))
		if err != nil {
			return err
		}
		defer conn.Close()
		return call(metadata.AppendToOutgoingContext(context.Background(), "authorization", authorization), pb.NewTestServiceClient(conn))
	}
}

func unary(ctx context.Context, client pb.TestServiceClient) error {
	for _, call := range [][2]string{{"plain", "identity"}, {"packed", gzip.Name}} {
		res, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte(call[0])}}, grpc.UseCompressor(call[1]))
		if err != nil {
			return err
		}
		fmt.Println(string(res.GetPayload().GetBody()))
	}
	_, err := client.UnaryCall(ctx, &pb.SimpleRequest{})
	fmt.Println(status.Code(err), status.Convert(err).Message())
	return nil
}

// stream waits for each answer before it sends more, so nothing may be held back.
func stream(ctx context.Context, client pb.TestServiceClient) error {
	call, err := client.FullDuplexCall(ctx)
	if err != nil {
		return err
	}
	for _, text := range []string{"one", "two"} {
		if err := call.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte(text)}}); err != nil {
			return err
		}
		res, err := call.Recv()
		if err != nil {
			return err
		}
		fmt.Println(string(res.GetPayload().GetBody()))
	}
	if err := call.CloseSend(); err != nil {
		return err
	}
	_, err = call.Recv()
	fmt.Println(err)
	return nil
}
