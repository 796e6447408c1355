// The browser's notifications of new questions.

import { stored } from "./api.js";
import { button, plain } from "./dom.js";
import { counted } from "./format.js";
import { toast } from "./toast.js";

const leastInterval = 5000;

/** @type {Set<string> | null} */
let told = null;
let lastTime = -Infinity;

function isOn() {
  return window.Notification?.permission === "granted" && stored("notify") !== "off";
}

/** @param {Question[]} questions */
export function notifyOfNew(questions) {
  // Those that come meanwhile are told of together.
  if (performance.now() - lastTime < leastInterval) return;
  const [first, ...others] = questions.filter((one) => told && !told.has(one.key));
  told = new Set(questions.map((one) => one.key));
  if (!first || !isOn() || (document.hasFocus() && location.hash.startsWith("#approvals"))) return;
  lastTime = performance.now();
  // Some desktops read markup in a notification.
  const summary = plain(first.summary).slice(0, 200).replace(/[<>&]/g, encodeURIComponent);
  const title = others.length ? counted(others.length + 1, "new question") : "A new question";
  const shown = new Notification(`postern: ${title}`, { body: summary, tag: first.key });
  shown.addEventListener("click", () => {
    location.hash = "#approvals";
    focus();
  });
}

export function notifyButton() {
  const element = button("Notify me", async () => {
    localStorage.setItem("notify", isOn() ? "off" : "on");
    if ((await window.Notification?.requestPermission()) !== "granted")
      toast("The browser blocks this page's notifications. Allow them in its site settings.", true);
    show();
  });
  const show = () => {
    element.setAttribute("aria-pressed", String(isOn()));
    element.textContent = isOn() ? "Notifications are on" : "Notify me";
  };
  show();
  return element;
}
