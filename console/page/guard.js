// A workload decides when its questions come, so it could aim one at a click that is meant for
// something else. Buttons that have just appeared, or moved, therefore take no click for a moment.

import { h } from "./dom.js";

const settlingTime = 700;

/** @type {WeakMap<Element, {place: string, armedAt: number}>} */
const states = new WeakMap();
let pressedAt = 0;
let pageHeight = 0;

/** @param {Child[]} children */
export function guarded(...children) {
  return h("fieldset", { class: "guarded", disabled: true }, children);
}

function look() {
  // A page that shrinks may scroll by itself.
  const height = document.documentElement.scrollHeight;
  const mayHaveScrolled = height < pageHeight && pageHeight > innerHeight;
  pageHeight = height;
  for (const group of document.querySelectorAll("fieldset.guarded")) {
    const box = group.getBoundingClientRect();
    const place = [box.left + scrollX, box.top + scrollY, box.height].map(Math.round).join();
    if (states.get(group)?.place === place && !mayHaveScrolled) continue;
    const state = { place, armedAt: performance.now() + settlingTime };
    states.set(group, state);
    // That would take the focus from somebody who is using the keyboard.
    if (!group.matches(":focus-within")) group.setAttribute("disabled", "");
    setTimeout(
      () => states.get(group) === state && group.removeAttribute("disabled"),
      settlingTime + 5,
    );
  }
}

/** @param {MouseEvent} event */
function swallowEarlyClick(event) {
  const group = event.target instanceof Element && event.target.closest("fieldset.guarded");
  const isFromKeyboard = event.detail === 0;
  if (!group || isFromKeyboard || pressedAt >= (states.get(group)?.armedAt ?? Infinity)) return;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {Element} root */
export function startGuard(root) {
  new MutationObserver(look).observe(root, { childList: true, subtree: true });
  new ResizeObserver(look).observe(root);
  addEventListener("pointerdown", () => (pressedAt = performance.now()), true);
  addEventListener("click", swallowEarlyClick, true);
}
