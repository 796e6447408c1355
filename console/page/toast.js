// Short messages. They lie over the page, so that nothing moves when one comes.

import { messageOf } from "./api.js";
import { byId, h } from "./dom.js";
import { sentence } from "./format.js";

/** @param {Child} message */
export function toast(message, isFailure = false) {
  const element = h("p", { class: isFailure ? "toast failure" : "toast" }, message);
  byId("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), isFailure ? 12000 : 5000);
}

/** @param {unknown} error */
export function toastFailure(error) {
  toast(sentence(messageOf(error)), true);
}
