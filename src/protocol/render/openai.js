// ChatGPT's window.openai. It is called with the tool's arguments and its result, before the widget's own scripts.
function (toolInput, result) {
  const never = () => new Promise(() => {});
  const nothing = async () => {};
  window.openai = {
    toolInput,
    toolOutput: result?.structuredContent ?? null,
    toolResponseMetadata: result?._meta ?? null,
    widgetState: null,
    theme: "light",
    locale: "en-US",
    displayMode: "inline",
    maxHeight: 740,
    safeArea: { insets: { top: 0, right: 0, bottom: 0, left: 0 } },
    userAgent: { device: { type: "desktop" }, capabilities: { hover: true, touch: false } },
    setWidgetState: async (state) => void (window.openai.widgetState = state),
    requestDisplayMode: async () => ({ mode: "inline" }),
    notifyIntrinsicHeight: nothing,
    sendFollowUpMessage: nothing,
    setOpenInAppUrl: nothing,
    openExternal: nothing,
    requestClose: nothing,
    requestModal: never,
    callTool: never,
    uploadFile: never,
    getFileDownloadUrl: never,
  };
}
