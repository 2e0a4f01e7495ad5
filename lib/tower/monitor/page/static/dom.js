// Building the page. A string only ever becomes a text node or an attribute's value, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Tower's own messages put commands in backticks. */
export const prose = (text) => text.split("`").map((part, n) => (n % 2 ? h("code", {}, part) : part));

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const empty = (title, advice) =>
  h("div", { class: "card empty" }, h("h2", {}, title), h("p", {}, prose(advice)));

/** Give `parent` these children, changing only what differs, so that focus, scrolling and selection stay. */
export function show(parent, ...children) {
  const wanted = [...h("div", {}, children).childNodes];
  wanted.forEach((node, n) => {
    const old = parent.childNodes[n];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!old.isEqualNode(node)) update(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) old.setAttribute(name, value);
  show(old, ...node.childNodes);
}
