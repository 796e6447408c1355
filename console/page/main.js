// The frame around the screens: navigation, the tab's title, the connection and the theme.

import { stored, takeToken } from "./api.js";
import { showApprovals } from "./approvals.js";
import { showAuthority } from "./authority.js";
import { board, followBoard, watchBoard } from "./board.js";
import { byId, code, empty, fill, h } from "./dom.js";
import { startGuard } from "./guard.js";
import { notifyOfNew } from "./notify.js";
import { screenName } from "./route.js";
import { showRuns } from "./runs.js";
import { showTraffic } from "./traffic.js";

/** @type {Map<string, ShowScreen>} */
const screens = new Map([
  ["approvals", showApprovals],
  ["traffic", showTraffic],
  ["runs", showRuns],
  ["authority", showAuthority],
]);
const links = [...document.querySelectorAll("nav a")];
let shown = new AbortController();
let isLocked = false;

function showScreen() {
  takeToken();
  if (!screens.has(screenName())) history.replaceState(null, "", "#approvals");
  const name = screenName();
  for (const link of links) link.ariaCurrent = link.matches(`[href="#${name}"]`) ? "page" : null;
  shown.abort();
  shown = new AbortController();
  const root = h("div", { id: isLocked ? "locked" : name });
  byId("screen").replaceChildren(root);
  if (!isLocked) return screens.get(name)?.(root, shown.signal);
  const advice = "Open the URL that this command printed. Each start has a new token in it.";
  root.append(empty("This page is locked", advice, "postern console"));
}

function showState() {
  const { connection, approvals } = board;
  if (connection !== "lost" && isLocked !== (connection === "locked")) {
    isLocked = !isLocked;
    showScreen();
  }
  const count = connection === "live" ? (approvals?.questions.length ?? 0) : 0;
  const mark = connection === "lost" ? "(offline) " : count ? `(${count}) ` : "";
  if (document.title !== `${mark}postern`) document.title = `${mark}postern`;
  fill(byId("count"), count > 0 && count);
  document.body.dataset.connection = connection;
  const labels = { connecting: "Connecting", live: "Live", lost: "Offline", locked: "Locked" };
  fill(byId("connection"), h("span", {}, labels[connection]));
  byId("banner").hidden = connection !== "lost";
  if (approvals) notifyOfNew(approvals.questions);
}

function offerThemes() {
  const themes = ["auto", "light", "dark"];
  let chosen = Math.max(themes.indexOf(stored("theme")), 0);
  const apply = () => {
    document.documentElement.dataset.theme = themes[chosen];
    byId("theme").title = byId("theme").ariaLabel = `Theme: ${themes[chosen]}`;
  };
  byId("theme").addEventListener("click", () => {
    chosen = (chosen + 1) % themes.length;
    apply();
    localStorage.setItem("theme", themes[chosen] ?? "");
  });
  apply();
}

/** No key answers a question, since one that is typed into the wrong window must grant nothing.
 * @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
    (one) => one.ariaKeyShortcuts === event.key,
  );
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  target.focus();
  target.click();
}

fill(
  byId("banner"),
  h("b", {}, "The connection is lost. "),
  "This page is out of date, and keeps trying. Is ",
  code("postern console"),
  " still running?",
);
offerThemes();
startGuard(byId("screen"));
addEventListener("hashchange", showScreen);
addEventListener("keydown", onKey);
showScreen();
watchBoard(showState);
followBoard();
