// The traffic screen. It asks for the newest rows that fit, and keeps no others, so its memory and
// its work do not grow with the log or with the rate of requests.

import { get, messageOf, poll } from "./api.js";
import { drawChart } from "./chart.js";
import { arrange, button, code, empty, fill, h, note, offer, warning } from "./dom.js";
import { counted, nameOf, sentence } from "./format.js";
import { detailsOf, summaryOf } from "./record.js";
import { parameter, remember } from "./route.js";

const pageSize = 100;
const maxRows = 1000;
/** @type {[string, string][]} */
const outcomes = [
  ["", "All outcomes"],
  ["allowed", "Allowed"],
  ["refused", "Refused"],
  ["audited", "Only audited"],
  ["failed", "Failed"],
  ["open", "Still open"],
  ["event", "Events"],
];

/** @param {Row} row */
function keyOf({ record, outcome }) {
  return JSON.stringify([record.time, outcome, record.id ?? record]);
}

/** @param {Row} a @param {Row} b */
function newestFirst(a, b) {
  const [first, second] = [String(a.record.time), String(b.record.time)];
  return Number(first < second) - Number(first > second);
}

class TrafficScreen {
  #signal;
  #search = h("input", {
    type: "search",
    placeholder: "Search hosts, paths, programs, reasons",
    "aria-label": "Search",
    "aria-keyshortcuts": "/",
    oninput: () => this.#changeFilter(),
  });
  #outcome = h("select", { "aria-label": "Outcome", onchange: () => this.#changeFilter() });
  #group = h("select", { "aria-label": "Project or server", onchange: () => this.#changeFilter() });
  #pause = button("Pause", () => this.#togglePause(), { id: "pause", "aria-keyshortcuts": "p" });
  #state = h("span", { class: "muted state" });
  #chart = h("figure", { class: "chart" });
  #problems = h("div");
  #list = h("div", { id: "rows", onkeydown: (event) => this.#onKey(event) });
  #after = h("div");
  #refresh;

  #filter = { q: parameter("q"), outcome: parameter("outcome"), group: parameter("group") };
  #limit = pageSize;
  #isPaused = false;
  #mustDraw = true; // The person has asked for other rows.
  #pointerMovedAt = -Infinity;
  /** @type {Map<string, HTMLElement>} */
  #elements = new Map();
  /** They stay listed even if the server has since had to forget them. @type {Row[]} */
  #listed = [];
  /** What the logs have, beyond the server's memory.
   * @type {{rows: Row[], state: string, stop: AbortController} | null} */
  #older = null;

  /** @param {HTMLElement} root @param {AbortSignal} signal */
  constructor(root, signal) {
    this.#signal = signal;
    this.#search.value = this.#filter.q;
    offer(this.#outcome, outcomes, this.#filter.outcome);
    this.#list.addEventListener("pointermove", () => (this.#pointerMovedAt = performance.now()));
    const tools = h(
      "div",
      { class: "tools" },
      this.#search,
      this.#outcome,
      this.#group,
      this.#state,
      this.#pause,
    );
    root.append(this.#chart, tools, this.#problems, this.#list, this.#after);
    const fail = (/** @type {string} */ why) => fill(this.#problems, warning(sentence(why)));
    this.#refresh = poll(() => this.#load(), 500, signal, fail);
  }

  #changeFilter() {
    this.#filter = {
      q: this.#search.value,
      outcome: this.#outcome.value,
      group: this.#group.value,
    };
    remember(this.#filter);
    this.#startOver(pageSize);
  }

  /** @param {number} limit */
  #startOver(limit) {
    this.#limit = limit;
    this.#older?.stop.abort();
    this.#older = null;
    this.#listed = [];
    this.#mustDraw = true;
    this.#refresh();
  }

  #togglePause() {
    this.#isPaused = !this.#isPaused;
    this.#pause.ariaPressed = String(this.#isPaused);
    this.#pause.textContent = this.#isPaused ? "Resume" : "Pause";
    this.#refresh();
  }

  /** @param {Event} event */
  #onKey(event) {
    const { key, target } = /** @type {KeyboardEvent} */ (event);
    const row =
      target instanceof Element && target.matches(".row > summary") && target.parentElement;
    if (!row) return;
    if (key === "Escape") row.removeAttribute("open");
    if (key !== "ArrowDown" && key !== "ArrowUp") return;
    event.preventDefault();
    const next = key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling;
    next?.querySelector("summary")?.focus();
  }

  /** Rows do not move while somebody reads one, or aims at one. */
  #whyStill() {
    if (this.#isPaused) return "by you";
    if (this.#list.querySelector(".row[open]")) return "while a row is open";
    if (this.#list.querySelector(":focus-visible")) return "while a row has the focus";
    return performance.now() - this.#pointerMovedAt < 1500 ? "under the pointer" : "";
  }

  async #load() {
    fill(this.#state, this.#whyStill() && ["Paused ", h("span", {}, this.#whyStill())]);
    if (this.#isPaused && !this.#mustDraw) return;
    const [filter, limit] = [this.#filter, this.#limit];
    /** @type {Traffic} */
    const traffic = await get("traffic", { ...filter, limit: String(limit) }, this.#signal);
    if (filter !== this.#filter || limit !== this.#limit || (this.#isPaused && !this.#mustDraw))
      return;
    drawChart(this.#chart, traffic.chart);
    /** @type {[string, string][]} */
    const groups = traffic.groups.map((one) => [one.group, nameOf(one, traffic.groups)]);
    if (filter.group && !groups.some(([id]) => id === filter.group))
      groups.push([filter.group, "(gone)"]);
    offer(this.#group, [["", "All projects"], ...groups], filter.group);
    // Refusals are remembered for longer than the rest, so a full list may still lack some rows.
    if (!traffic.has_all && !this.#older && (traffic.rows.length < limit || filter.q))
      this.#searchLogs();
    if (this.#whyStill() && !this.#mustDraw) return;
    this.#mustDraw = false;
    this.#draw(traffic, new Map(groups));
  }

  async #searchLogs() {
    const older = {
      rows: [],
      state: "Searching the logs for older records…",
      stop: new AbortController(),
    };
    this.#older = older;
    // Not for each letter that is typed.
    await new Promise((resolve) => setTimeout(resolve, 400));
    try {
      const query = { ...this.#filter, limit: String(this.#limit) };
      const found = await get("search", query, AbortSignal.any([older.stop.signal, this.#signal]));
      older.rows = found.rows;
      older.state = found.is_cut
        ? "The logs are too long to search to their start; postern log reads all of one."
        : "";
    } catch (error) {
      older.state = `Older records were not searched: ${messageOf(error)}.`;
    }
    this.#mustDraw ||= older === this.#older && !this.#list.querySelector(".row[open]");
    this.#refresh();
  }

  /** @param {Traffic} traffic @param {Map<string, string>} names */
  #draw(traffic, names) {
    const ended = this.#listed.filter((row) => row.outcome !== "open");
    const rows = [...traffic.rows, ...ended, ...(this.#older?.rows ?? [])].sort(newestFirst);
    this.#listed = [];
    /** @type {Map<string, HTMLElement>} */
    const elements = new Map();
    for (const row of rows) {
      const key = keyOf(row);
      if (elements.has(key) || elements.size === this.#limit) continue;
      this.#listed.push(row);
      elements.set(
        key,
        this.#elements.get(key) ?? this.#elementOf(row, names.get(row.group) ?? ""),
      );
    }
    this.#elements = elements;
    arrange(this.#list, [...elements.values()]);
    fill(
      this.#problems,
      traffic.damaged.map(({ log, lines }) =>
        warning(
          `Skipped ${counted(lines, "damaged line")} of `,
          log ? code(log) : "the server's log",
          ".",
        ),
      ),
    );
    fill(this.#after, this.#older?.state ? note(this.#older.state) : this.#ending(elements.size));
  }

  /** @param {number} count */
  #ending(count) {
    if (count === maxRows)
      return note(`These are the newest ${maxRows}. Narrow the search to see older ones.`);
    if (count === this.#limit)
      return button("Show older", () => this.#startOver(Math.min(this.#limit * 2, maxRows)), {
        class: "more",
      });
    if (count > 0) return null;
    if (Object.values(this.#filter).some(Boolean))
      return empty("Nothing fits", [
        h("a", { href: "#traffic" }, "Clear the filters"),
        ", or wait: new requests that fit appear here.",
      ]);
    const advice =
      "Start an agent in a sandbox, or a server. Its requests appear here as they happen.";
    return empty("No traffic yet", advice, "postern run -- claude");
  }

  /** @param {Row} row @param {string} owner */
  #elementOf(row, owner) {
    let opened = new AbortController();
    const element = h(
      "details",
      { class: `row ${row.outcome}`, name: "row" },
      summaryOf(row, owner),
    );
    element.addEventListener("toggle", () => {
      opened.abort();
      element.querySelector(".details")?.remove();
      if (!element.open) return;
      opened = new AbortController();
      element.append(detailsOf(row, AbortSignal.any([opened.signal, this.#signal])));
    });
    return element;
  }
}

/** @type {ShowScreen} */
export function showTraffic(root, signal) {
  new TrafficScreen(root, signal);
}
