// Building and updating the page. A string only ever becomes a text node or an attribute's value, never markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** Return an HTML element. Children may be nested in arrays. A null child or attribute is left out. */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** Return an SVG element, in the same way as `html`. */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

function isPresent(value) {
  return value !== null && value !== undefined;
}

/** Return one of Tower's messages as children, with each `command` in backticks as a code element. */
export function withCodeSpans(message) {
  return message.split("`").map((part, index) => {
    const isBetweenBackticks = index % 2 === 1;
    return isBetweenBackticks ? html("code", {}, part) : part;
  });
}

export function plural(count, noun) {
  return count === 1 ? `${count} ${noun}` : `${count} ${noun}s`;
}

/** Return the card that a tab shows when it has nothing to list. */
export function emptyCard(title, advice) {
  return html("div", { class: "card empty" }, html("h2", {}, title), html("p", {}, withCodeSpans(advice)));
}

/** Give `parent` these children. Only what differs is changed, so that focus, scrolling and selection stay. */
export function setChildren(parent, ...children) {
  const newNodes = [...html("div", {}, children).childNodes];
  for (const [index, newNode] of newNodes.entries()) {
    const oldNode = parent.childNodes[index];
    if (!oldNode) {
      parent.append(newNode);
    } else if (oldNode.nodeName !== newNode.nodeName) {
      oldNode.replaceWith(newNode);
    } else if (!oldNode.isEqualNode(newNode)) {
      updateNode(oldNode, newNode);
    }
  }
  while (parent.childNodes.length > newNodes.length) parent.lastChild.remove();
}

function updateNode(oldNode, newNode) {
  if (newNode.nodeType === Node.TEXT_NODE) {
    oldNode.data = newNode.data;
    return;
  }
  for (const name of oldNode.getAttributeNames()) {
    if (!newNode.hasAttribute(name)) oldNode.removeAttribute(name);
  }
  for (const { name, value } of newNode.attributes) oldNode.setAttribute(name, value);
  setChildren(oldNode, ...newNode.childNodes);
}
