import io.modelcontextprotocol.server.McpServer;
import io.modelcontextprotocol.server.transport.HttpServletStreamableServerTransportProvider;
import io.modelcontextprotocol.spec.McpSchema.CallToolResult;
import io.modelcontextprotocol.spec.McpSchema.ServerCapabilities;
import io.modelcontextprotocol.spec.McpSchema.Tool;
import io.modelcontextprotocol.spec.McpSchema.ToolAnnotations;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.catalina.startup.Tomcat;

/** A server on the official Java SDK and Tomcat, at its defaults and without authorization. Usage: Notes PORT */
public final class Notes {
  public static void main(String[] arguments) throws Exception {
    var list = Tool.builder("list_notes", Map.of("type", "object", "properties", Map.of()))
        .description("List notes.")
        .annotations(ToolAnnotations.builder().readOnlyHint(true).build())
        .build();
    var text = Map.of("text", Map.of("type", "string"));
    var create = Tool.builder("create_note", Map.of("type", "object", "properties", text, "required", List.of("text")))
        .description("Add a note.")
        .build();

    var transport = HttpServletStreamableServerTransportProvider.builder().mcpEndpoint("/mcp").build();
    McpServer.sync(transport)
        .serverInfo("java-sdk", "1.0.0")
        .capabilities(ServerCapabilities.builder().tools(false).build())
        .toolCall(list, (exchange, request) -> result("first"))
        .toolCall(create, (exchange, request) -> result(String.valueOf(request.arguments().get("text"))))
        .build();

    var tomcat = new Tomcat();
    tomcat.setBaseDir(Files.createTempDirectory(Path.of(System.getenv("HOME")), "tomcat").toString());
    tomcat.setPort(Integer.parseInt(arguments[0]));
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    var context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "mcp", transport).setAsyncSupported(true);
    context.addServletMapping("/mcp", "mcp");
    tomcat.start();
    tomcat.getServer().await();
  }

  private static CallToolResult result(String text) {
    return CallToolResult.builder().addTextContent(text).build();
  }
}
