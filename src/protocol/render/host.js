// Plays the host's side of MCP Apps, apart from the widget's own scripts. No request of a widget goes any further.
function ({ action, url, name, input, result }) {
  if (action === "read") {
    const { width, height } = document.querySelector("iframe").getBoundingClientRect();
    return { ...globalThis.state, frame: [width, Math.max(height, 24)] };
  }

  const state = (globalThis.state = {});
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts allow-same-origin allow-forms";
  frame.style = "width: 720px; height: 320px; border: 0";
  document.body.style.margin = 0;
  const send = (message) => frame.contentWindow.postMessage({ jsonrpc: "2.0", ...message }, "*");

  function initialize(params) {
    const missing = ["appInfo", "appCapabilities", "protocolVersion"].filter((key) => !params?.[key]);
    if (missing.length) {
      state.refusal = `its ui/initialize lacks ${missing.join(", ")}`;
      return { error: { code: -32603, message: state.refusal } };
    }
    const hostContext = {
      theme: "light",
      locale: "en-US",
      platform: "web",
      displayMode: "inline",
      availableDisplayModes: ["inline"],
      containerDimensions: { width: 720, maxHeight: 740 },
    };
    const hostCapabilities = { openLinks: {}, serverTools: {}, serverResources: {}, logging: {} };
    const hostInfo = { name, version: "1" };
    return { result: { protocolVersion: "2026-01-26", hostInfo, hostCapabilities, hostContext } };
  }

  addEventListener("message", ({ source, data }) => {
    if (source !== frame.contentWindow || typeof data?.method !== "string") return;
    if (data.method === "ui/initialize") {
      send({ id: data.id, ...initialize(data.params) });
    } else if (data.method === "ui/notifications/initialized") {
      state.initialized = !state.refusal;
      send({ method: "ui/notifications/tool-input", params: { arguments: input } });
      if (result) send({ method: "ui/notifications/tool-result", params: result });
    } else if (data.method === "ui/notifications/size-changed" && Number.isFinite(data.params?.height)) {
      state.height = data.params.height;
      frame.style.height = `${Math.min(state.height, 740)}px`;
    } else if (data.id !== undefined) {
      // An error would be ours, and be thrown as if it were the widget's. So the request is left waiting.
      state.asked = true;
    }
  });
  frame.src = url;
  document.body.append(frame);
}
