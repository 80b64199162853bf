// Update a DOM subtree to match new HTML. Reusing its elements preserves their focus, their scroll
// positions and the figures drawn in them.

export function morphHtml(parent, html) {
  const template = Object.assign(document.createElement("template"), { innerHTML: html });
  const focused = document.activeElement;
  morphChildren(parent, template.content);
  if (focused?.id && !focused.isConnected) document.getElementById(focused.id)?.focus();
}

function morphChildren(parent, sourceParent) {
  const requiredIds = new Set(listIds(sourceParent));
  let next = parent.firstChild;
  for (const source of [...sourceParent.childNodes]) {
    const node = findMatch(next, source, requiredIds);
    if (!node) {
      parent.insertBefore(source, next);
      continue;
    }
    removeNodes(next, node); // moving the node instead would blur it
    next = node.nextSibling;
    morphNode(node, source);
  }
  removeNodes(next, null);
}

// Return the node, from `first` on, that shares an id with `source`; or else the next node of the
// same type, unless it or an earlier one contains one of `requiredIds`.
function findMatch(first, source, requiredIds) {
  const ids = new Set(listIds(source));
  const isSameType = (node) => node.nodeName === source.nodeName && node.id === source.id;
  for (let node = first; node && ids.size; node = node.nextSibling) {
    if (isSameType(node) && listIds(node).some((id) => ids.has(id))) return node;
  }
  for (let node = first; node && !listIds(node).some((id) => requiredIds.has(id)); node = node.nextSibling) {
    if (isSameType(node)) return node;
    if (node.nodeType === Node.ELEMENT_NODE) break;
  }
}

const listIds = (node) =>
  [node, ...(node.querySelectorAll?.("[id]") ?? [])].map(({ id }) => id).filter(Boolean);

function removeNodes(first, end) {
  for (let node = first, next; node !== end; node = next) {
    next = node.nextSibling;
    node.remove();
  }
}

function morphNode(node, source) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== source.nodeValue) node.nodeValue = source.nodeValue;
    return;
  }
  if (node.isDirty) return; // it has uncommitted input
  for (const { name, value } of source.attributes) {
    if (name !== "open" && node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  if (node.hasAttribute("data-self-rendered")) return;
  for (const { name } of [...node.attributes]) {
    if (name !== "open" && !source.hasAttribute(name)) node.removeAttribute(name); // the user sets "open"
  }
  const { value, checked } = source;
  morphChildren(node, source);
  // After user input, a control's properties no longer reflect its attributes.
  if (!node.matches("select, textarea, input:not([type=file])")) return;
  if (node.value !== value) node.value = value;
  if (node.checked !== checked) node.checked = checked;
}
