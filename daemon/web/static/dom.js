// Building and updating the page. Strings only ever become text nodes and attribute values.

const SVG = "http://www.w3.org/2000/svg";

function build(element, classes, contents) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const part of contents.flat(Infinity)) {
    if (part === null || part === undefined || part === false) continue;
    if (part.constructor !== Object) element.append(part);
    else for (const [name, value] of Object.entries(part)) element.setAttribute(name, value);
  }
  return element;
}

/** html("p.quiet", {title: "an attribute"}, "text", children) */
export function html(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, contents);
}

export function svg(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, contents);
}

/** Replaces only what differs, so that focus and selected text outlast a refresh. */
export function update(parent, children) {
  const old = [...parent.childNodes];
  children.forEach((child, index) => {
    const present = old[index];
    if (!present) parent.append(child);
    else if (present.isEqualNode(child)) return;
    else if (present.cloneNode().isEqualNode(child.cloneNode())) update(present, [...child.childNodes]);
    else present.replaceWith(child);
  });
  for (const surplus of old.slice(children.length)) surplus.remove();
}

export function announce(element, message) {
  element.hidden = !message;
  element.textContent = message ?? "";
}
