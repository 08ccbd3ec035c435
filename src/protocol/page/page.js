// Runs in each frame of a page, apart from the page's own scripts. It reads and acts, and decides nothing.
function ({ action, ...given }) {
  const MAX_CONTROLS = 200;
  const MAX_TEXTS = 5000;
  const BUTTONS =
    "button, [role=button], [role=link], [onclick], input:is([type=submit], [type=button], [type=image])";

  const clean = (text, length = 120) =>
    String(text ?? "").replace(/\s+/g, " ").trim().slice(0, length).toWellFormed();

  // Every node in the order of the page, those in open shadow roots too.
  function* nodes(root) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      yield walker.currentNode;
      if (walker.currentNode.shadowRoot) yield* nodes(walker.currentNode.shadowRoot);
    }
  }

  function kindOf(element) {
    if (element.matches("input[type=hidden], input[type=file], [type=reset], input[type=search]")) return null;
    if (element.matches("[role=checkbox]:not(input)")) return "checkbox";
    if (element.matches("input:is([type=submit], [type=image]), button:not([type=button])")) return "submit";
    if (element.matches("input:not([type=button])")) return element.readOnly && element.value ? null : element.type;
    if (element.matches("select, textarea")) return element.localName;
    if (element.matches("a[href]:not([role=button])")) return "link";
    return element.matches(BUTTONS) || looksLikeAButton(element) ? "button" : null;
  }

  // The handlers that a script has added cannot be seen, but the cursor that goes with them can.
  function looksLikeAButton(element) {
    if (!element.matches("div, span, li") || element.closest("label") || element.childElementCount > 3) return false;
    const points = (one) => one && getComputedStyle(one).cursor === "pointer";
    return points(element) && !points(element.parentElement) && !element.querySelector(`${BUTTONS}, a, input`);
  }

  function isVisible(element, kind) {
    if (!element.checkVisibility({ visibilityProperty: true })) return false;
    const modal = element.getRootNode().querySelector(":modal");
    if (modal && !modal.contains(element)) return false;
    // A styled box is often transparent or out of sight, and its label stands for it.
    if (kind === "checkbox" || kind === "radio") return true;
    const box = element.getBoundingClientRect();
    const isInSight = box.width > 1 && box.height > 1 && box.right + scrollX > 0 && box.bottom + scrollY > 0;
    const isShown = element.checkVisibility({ opacityProperty: true });
    return isInSight && isShown && !element.closest("[aria-hidden=true], [inert]");
  }

  function labelOf(element, kind) {
    const root = element.getRootNode();
    const labels = element.getAttribute("aria-labelledby")?.split(" ").map((id) => root.getElementById(id));
    const texts = [element.ariaLabel, [...(labels ?? element.labels ?? [])].map((label) => label?.innerText).join(" ")];
    if (["submit", "button", "link"].includes(kind)) {
      const own = element.localName === "input" ? element.value || element.alt || "Submit" : element.innerText;
      texts.splice(1, 0, own);
      // A web component shows its host's text in a slot.
      texts.push(element.querySelector("img")?.alt, element.querySelector("slot") && root.host?.innerText);
    } else if (element.previousElementSibling?.matches(element.placeholder ? "label" : "label, span, p")) {
      texts.push(element.previousElementSibling.innerText);
    }
    return [...texts, element.title].map((text) => clean(text)).find(Boolean) ?? "";
  }

  // Of a link, where it leads; nothing if a script decides that. What a field holds is never read.
  function valueOf(element, kind) {
    if (kind === "link") return /^(#|javascript:|$)/.test(element.getAttribute("href")) ? "" : "elsewhere";
    return ["checkbox", "radio", "submit", "button"].includes(kind) ? clean(element.value) : "";
  }

  function formOf(element) {
    const host = element.getRootNode().host;
    return element.form ?? element.closest("form") ?? (host ? formOf(host) : null);
  }

  function read() {
    const forms = [null];
    const controls = [];
    globalThis.elements = [];
    let heading = "";
    for (const element of nodes(document)) {
      if (element.matches?.("h1, h2, h3, legend") && element.checkVisibility()) heading = clean(element.innerText);
      const kind = element instanceof HTMLElement && kindOf(element);
      if (!kind || !isVisible(element, kind) || controls.length === MAX_CONTROLS) continue;
      const form = formOf(element);
      if (!forms.includes(form)) forms.push(form);
      const isBox = kind === "checkbox" || kind === "radio";
      globalThis.elements.push(element);
      controls.push({
        kind,
        name: clean(element.getAttribute("name")),
        id: clean(element.id),
        label: labelOf(element, kind),
        placeholder: clean(element.placeholder),
        autocomplete: clean(element.getAttribute("autocomplete")),
        value: valueOf(element, kind),
        is_empty: isBox ? !(element.checked ?? element.ariaChecked === "true") : !element.value,
        required: Boolean(element.required) || element.ariaRequired === "true",
        disabled: element.matches(":disabled, [aria-disabled=true]"),
        form: forms.indexOf(form),
        heading,
      });
    }
    const captcha = "[data-sitekey], iframe[src*=captcha], iframe[src*=turnstile]";
    return {
      url: clean(location.href, 4000),
      origin: self.origin,
      title: clean(document.title || document.querySelector("h1")?.innerText),
      text: clean(document.body?.innerText, 600),
      has_captcha: Boolean(document.querySelector(captcha)),
      controls,
    };
  }

  function type(element, text) {
    element.focus();
    if (element.localName === "select") {
      element.selectedIndex = [...element.options].findIndex((option) => [option.value, option.text].includes(text));
      element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
    } else {
      // The text goes wherever the focus is, and a page may move that.
      if (element.getRootNode().activeElement !== element) return;
      element.select();
      // Unlike setting the value, this is typing to every framework.
      document.execCommand("insertText", false, text);
      element.dispatchEvent(new KeyboardEvent("keyup", { bubbles: true, composed: true }));
    }
    element.dispatchEvent(new Event("change", { bubbles: true }));
    element.blur();
  }

  function press(element) {
    const init = { bubbles: true, composed: true, cancelable: true, pointerType: "mouse", isPrimary: true };
    for (const name of ["pointerdown", "mousedown", "pointerup", "mouseup"]) {
      element.dispatchEvent(new PointerEvent(name, init));
    }
    element.click();
  }

  // Returns the page's texts, for secrets to be taken out of them.
  function maskFields() {
    globalThis.texts = [];
    for (const node of nodes(document)) {
      if (node instanceof Text) {
        if (node.data.trim() && node.parentElement?.checkVisibility()) globalThis.texts.push(node);
      } else if (node.isContentEditable || (node.matches("input, textarea") && !node.matches(BUTTONS))) {
        const style = { color: "#8a8f98", background: "#8a8f98", "-webkit-text-fill-color": "#8a8f98" };
        Object.assign(style, { "-webkit-text-security": "disc", transition: "none" });
        for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value, "important");
      }
    }
    if (globalThis.texts.length > MAX_TEXTS) throw new Error("too much text to mask");
    return globalThis.texts.map((node) => clean(node.data, 4000));
  }

  // The elements are those of the last reading. In another document there are none, so nothing is typed there.
  switch (action) {
    case "read":
      return read();
    case "type":
      return type(globalThis.elements[given.control], given.text);
    case "focus":
      return globalThis.elements[given.control].focus();
    case "press":
      // Later, since a dialog that it opens would hold up this call.
      return void setTimeout(press, 0, globalThis.elements[given.control]);
    case "mask":
      return maskFields();
    case "rewrite":
      return given.texts.forEach(([index, text]) => (globalThis.texts[index].data = text));
  }
}
