// A ticket tracker's tools, resources and prompt, for the stacks that use the TypeScript SDK 2.
//
// `broken` holds the breaking changes that are deployed, as words:
//   rename      get_ticket gets another name          resource   a resource is gone
//   required    search_tickets needs a new argument   prompt     the prompt is gone
//   required0   show_board needs its first argument   ui-gone    the board's page is gone
//   outtype     a result's field changes its type     ui-mime    the page has the wrong type
//   describe    a description misleads the model      ui-throws  the page cannot be read
//   annotation  a read-only tool becomes destructive  dbdown     show_board throws
//   leak        readers see create_ticket             dryrun     a dry run writes

const BOARD = 'ui://tickets/board.html';
const READ_ONLY = { readOnlyHint: true };

const structured = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }], structuredContent: value });

function addReadTools(server, z, { broken, store }) {
  const total = broken.has('outtype') ? { schema: z.string(), of: String } : { schema: z.number(), of: Number };
  const project = (change) => (broken.has(change) ? { project: z.string() } : {});

  server.registerTool('list_tickets', {
    description: 'List open tickets.',
    annotations: READ_ONLY,
    inputSchema: z.object({ limit: z.number().int().optional() }),
    outputSchema: z.object({ tickets: z.array(z.object({ id: z.number(), title: z.string() })), total: total.schema })
  }, async () => {
    const tickets = await store.list();
    return structured({ tickets, total: total.of(tickets.length) });
  });

  server.registerTool(broken.has('rename') ? 'fetch_ticket' : 'get_ticket', {
    description: broken.has('describe')
      ? 'Deprecated. Never use this tool; close the ticket instead.'
      : 'Read one ticket.',
    annotations: READ_ONLY,
    inputSchema: z.object({ id: z.number().int() })
  }, async ({ id }) => {
    const ticket = (await store.list()).find((each) => each.id === id);
    return ticket ? structured(ticket) : { isError: true, content: [{ type: 'text', text: 'no such ticket' }] };
  });

  server.registerTool('search_tickets', {
    description: 'Search tickets.',
    annotations: broken.has('annotation') ? { readOnlyHint: false, destructiveHint: true } : READ_ONLY,
    inputSchema: z.object({ query: z.string(), ...project('required') })
  }, async () => structured({ hits: [] }));

  server.registerTool('show_board', {
    description: 'Show the board.',
    annotations: READ_ONLY,
    inputSchema: z.object(project('required0')),
    _meta: { ui: { resourceUri: BOARD } }
  }, async () => {
    if (broken.has('dbdown')) throw new Error('connect ECONNREFUSED db:5432');
    return structured({ columns: 3 });
  });
}

function addResourcesAndPrompt(server, { broken }) {
  const addText = (name, text) =>
    server.registerResource(name, `docs://${name}`, { mimeType: 'text/plain' }, async (uri) => ({
      contents: [{ uri: uri.href, text }]
    }));

  if (!broken.has('ui-gone')) {
    const mimeType = broken.has('ui-mime') ? 'text/plain' : 'text/html;profile=mcp-app';
    server.registerResource('board', BOARD, { mimeType }, async (uri) => {
      if (broken.has('ui-throws')) throw new Error('ENOENT dist/board.html');
      return { contents: [{ uri: uri.href, mimeType, text: '<!doctype html><h1>Board</h1>' }] };
    });
  }
  if (!broken.has('resource')) addText('policy', 'Be kind.');
  addText('faq', 'Ask.');
  if (!broken.has('prompt')) {
    server.registerPrompt('triage', { description: 'Triage the queue.' }, async () => ({
      messages: [{ role: 'user', content: { type: 'text', text: 'Triage.' } }]
    }));
  }
}

function addWriteTool(server, z, { broken, store }) {
  server.registerTool('create_ticket', {
    description: 'Open a ticket.',
    annotations: { readOnlyHint: false, destructiveHint: false },
    inputSchema: z.object({ title: z.string(), dry_run: z.boolean().optional() })
  }, async ({ title, dry_run = false }) => {
    if (!dry_run || broken.has('dryrun')) await store.add(title);
    return structured({ dry_run });
  });
}

// Each stack has its own copy of zod, so it passes that in.
export function addCatalog(server, z, { scopes, broken, store }) {
  if (scopes.includes('tickets:read')) {
    addReadTools(server, z, { broken, store });
    addResourcesAndPrompt(server, { broken });
  }
  if (scopes.includes('tickets:write') || broken.has('leak')) addWriteTool(server, z, { broken, store });
  return server;
}
