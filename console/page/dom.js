// Building the page. All text comes through here, so none is ever read as markup, and a character
// that would be invisible, or would reorder its neighbours, is shown by its number.

const unsafe = /((?:(?!\t|\ufe0f)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{DI}])+)/u;

/** @param {string} characters */
function numbersOf(characters) {
  const hex = (/** @type {string} */ one) => (one.codePointAt(0) ?? 0).toString(16).toUpperCase();
  return [...characters].map((one) => `‹U+${hex(one).padStart(4, "0")}›`).join("");
}

/** For a place that takes no elements. @param {string} text */
export function plain(text) {
  return text
    .split(unsafe)
    .map((part, index) => (index % 2 ? numbersOf(part) : part))
    .join("");
}

/** @param {ParentNode} parent @param {Child} child */
function add(parent, child) {
  if (Array.isArray(child)) {
    for (const one of child) add(parent, one);
  } else if (child instanceof Node) {
    parent.append(child);
  } else if (child || child === 0) {
    String(child)
      .split(unsafe)
      .forEach((part, index) => {
        parent.append(index % 2 ? h("span", { class: "unseen" }, numbersOf(part)) : part);
      });
  }
}

/** @typedef {Record<string, string | number | boolean | undefined | EventListener>} Attributes */

/** @param {Element} element @param {Attributes} attributes */
function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : plain(String(value)));
    }
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  set(element, attributes);
  add(element, children);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  set(element, attributes);
  add(element, children);
  return element;
}

/** Replaces the children, unless they are the same: a selection and the focus then stay.
 * @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  const fresh = document.createDocumentFragment();
  add(fresh, children);
  const old = element.childNodes;
  const isSame = [...fresh.childNodes].every((node, index) => node.isEqualNode(old[index] ?? null));
  if (!isSame || old.length !== fresh.childNodes.length) element.replaceChildren(fresh);
}

/** Makes these the children, and moves none that is in its place.
 * @param {Element} parent @param {Element[]} wanted */
export function arrange(parent, wanted) {
  const keep = new Set(wanted);
  for (const child of [...parent.children]) if (!keep.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
  }
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Text from a workload or a file, set apart from our own words. @param {Child[]} children */
export function code(...children) {
  return h("code", {}, children);
}

/** @param {string} text */
export function block(text) {
  const lines = text.trimEnd().split("\n");
  return h(
    "pre",
    { tabindex: 0 },
    lines.map((line) => [line, new Text("\n")]),
  );
}

/** @param {Child} label @param {() => unknown} action @param {Attributes} attributes */
export function button(label, action, attributes = {}) {
  return h("button", { type: "button", onclick: () => action(), ...attributes }, label);
}

/** @param {string} tone @param {Child[]} children */
export function tag(tone, ...children) {
  return h("span", { class: `tag ${tone}` }, children);
}

/** The rows of a description list. One without a value is left out. @param {[string, Child][]} rows */
export function facts(rows) {
  return rows.map(([name, value]) => Boolean(value) && [h("dt", {}, name), h("dd", {}, value)]);
}

/** @param {HTMLSelectElement} select @param {[string, string][]} choices @param {string} chosen */
export function offer(select, choices, chosen) {
  fill(
    select,
    choices.map(([value, label]) => h("option", { value }, plain(label))),
  );
  if (select.value !== chosen) select.value = chosen;
}

/** What a screen says when it has nothing to show.
 * @param {string} title @param {Child} advice @param {string} [command] */
export function empty(title, advice, command) {
  return h(
    "div",
    { class: "empty" },
    h("h3", {}, title),
    h("p", {}, advice),
    command && code(command),
  );
}

/** @param {Child[]} children */
export function note(...children) {
  return h("p", { class: "note" }, children);
}

/** @param {Child[]} children */
export function warning(...children) {
  return h("p", { class: "warning" }, children);
}
