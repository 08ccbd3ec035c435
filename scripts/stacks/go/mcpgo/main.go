// A server on mcp-go, at its defaults and without authorization.
//
// Usage: mcpgo PORT
package main

import (
	"context"
	"log"
	"os"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

func listNotes(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return mcp.NewToolResultText("first"), nil
}

func createNote(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	text, err := request.RequireString("text")
	if err != nil {
		return mcp.NewToolResultError(err.Error()), nil
	}
	return mcp.NewToolResultText(text), nil
}

func main() {
	list := mcp.NewTool("list_notes", mcp.WithDescription("List notes."),
		mcp.WithReadOnlyHintAnnotation(true), mcp.WithDestructiveHintAnnotation(false))
	create := mcp.NewTool("create_note", mcp.WithDescription("Add a note."), mcp.WithString("text", mcp.Required()))

	notes := server.NewMCPServer("mcp-go", "1.0.0")
	notes.AddTool(list, listNotes)
	notes.AddTool(create, createNote)
	log.Fatal(server.NewStreamableHTTPServer(notes).Start("127.0.0.1:" + os.Args[1]))
}
