// Pages are built from nodes, never from markup, so a user's text can only ever be text.

const SVG_TAGS = ["svg", "g", "path"];

/** `h("a.button", {href}, "text", child)`. The attributes may be left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name === "class") classes.push(value);
    else if (name.startsWith("on")) node[name] = value;
    else setAttribute(node, name, value === true ? "" : value);
  }
  if (classes.length) node.setAttribute("class", classes.join(" "));
  node.append(...present(content));
  return node;
}

function present(content) {
  return content.flat(Infinity).filter((item) => item !== false && item != null && item !== "");
}

function setAttribute(node, name, value) {
  // The content security policy forbids the style attribute, but not the style object.
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

/** Make `parent` show `content`, changing only what differs, so focus and scrolling survive. */
export function render(parent, ...content) {
  const wanted = present(content).map((item) => (item instanceof Node ? item : new Text(item)));
  const keys = new Set(wanted.filter((node) => node.dataset?.key).map(identity));
  // A keyed node keeps its place while others come and go before it.
  for (const old of [...parent.children])
    if (old.dataset.key && !keys.has(identity(old))) old.remove();
  const shown = [...parent.childNodes];
  for (const node of wanted) {
    const [old] = shown;
    if (!old) parent.append(node);
    else if (identity(old) === identity(node)) patch(shown.shift(), node);
    else if (keys.has(identity(old))) old.before(node);
    else shown.shift().replaceWith(node);
  }
  shown.forEach((node) => node.remove());
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key}`;

function patch(old, node) {
  if (node instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames())
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  old.onclick = node.onclick;
  old.onchange = node.onchange;
  old.oninput = node.oninput;
  // A custom element looks after its own children.
  if (!old.localName.includes("-")) render(old, ...node.childNodes);
}
