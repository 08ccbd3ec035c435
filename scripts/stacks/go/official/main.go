// A server on the official Go SDK, at its defaults and without authorization.
//
// Usage: official PORT
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type notes struct {
	Notes []string `json:"notes"`
}

type draft struct {
	Text string `json:"text" jsonschema:"the text of the note"`
}

func listNotes(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, notes, error) {
	return nil, notes{Notes: []string{"first"}}, nil
}

func createNote(_ context.Context, _ *mcp.CallToolRequest, note draft) (*mcp.CallToolResult, draft, error) {
	return nil, note, nil
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "go-sdk", Version: "1.0.0"}, nil)
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	mcp.AddTool(server, &mcp.Tool{Name: "list_notes", Description: "List notes.", Annotations: readOnly}, listNotes)
	mcp.AddTool(server, &mcp.Tool{Name: "create_note", Description: "Add a note."}, createNote)

	http.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
