// The drawing of an authority report: what can be read, the workload, and where that can go.

import { code, facts, fill, h, note, svg, tag } from "./dom.js";
import { counted, exactly, hostAndPort, sentence } from "./format.js";

const itemsAtFirst = 8;
const recipients = {
  anyone: "To anyone",
  write: "To one party, as a write",
  read: "To one party, in a read's path and headers",
};

/** @param {HTMLElement[]} items */
function folded(items) {
  const rest = items.slice(itemsAtFirst);
  if (rest.length < 3) return items;
  const more = h(
    "details",
    { class: "rest" },
    h("summary", {}, `${exactly(rest.length)} more`),
    rest,
  );
  return [items.slice(0, itemsAtFirst), more];
}

/** @param {Readable[]} readable */
function sourcesOf(readable) {
  const titleOf = (/** @type {Readable} */ one) => {
    if (one.type !== "host") return "On this machine";
    if (one.taints.length) return "Hosts that taint it";
    return one.credentials.length ? "Hosts, with a credential" : "Other hosts";
  };
  // The report names a host once for each of its entries.
  const distinct = new Map(
    readable.map((one) => [JSON.stringify([one.name, one.taints, one.credentials]), one]),
  );
  return [...Map.groupBy(distinct.values(), titleOf)].map(([title, group]) => {
    const items = group.map((one) =>
      h(
        "div",
        { class: "item" },
        code(one.name),
        one.taints.map((name) => tag("taint", name)),
        one.credentials.map((name) => tag("secret", name)),
      ),
    );
    const tone = group.some((one) => one.taints.length) ? "taint" : "plain";
    return h("section", { class: "node", "data-tone": tone }, h("h3", {}, title), folded(items));
  });
}

/** @param {Way} way @param {string[]} closers @param {boolean} hasOwnCure @param {boolean} hasTaints */
function wayOf(way, closers, hasOwnCure, hasTaints) {
  const { witness, binaries, interpreters, taints } = way;
  const isForAll = binaries.length === 1 && binaries[0] === "/**";
  const places = way.ports.map((port) => hostAndPort(way.host, port));
  return h(
    "details",
    { class: closers.length ? "way closed" : "way" },
    h(
      "summary",
      {},
      code(places.join(", ") || way.host),
      h("small", { class: "muted" }, way.entry),
      way.credentials.map((name) => tag("secret", name)),
      !way.decided && tag("write", "undecided"),
      closers.length
        ? tag("good", `closed by ${closers.join(", ")}`)
        : taints.map((name) => tag("taint", `survives ${name}`)),
      hasOwnCure && h("span", { class: "cure" }, cureOf(way)),
    ),
    h(
      "dl",
      {},
      facts([
        [
          "Entry",
          [code(way.entry), way.source && [" at ", h("code", { class: "source" }, way.source)]],
        ],
        ["Allows", way.rules.slice(0, 20).map((rule) => h("div", {}, code(rule)))],
        [
          "For",
          isForAll ? "any program" : [code(binaries.join(", ")), ", and whatever they start"],
        ],
        ["Scripts", interpreters.length > 0 && ["any script of ", code(interpreters.join(", "))]],
        [
          "Taints",
          hasTaints && (taints.length ? `it survives ${taints.join(", ")}` : "any taint closes it"),
        ],
        [
          "Such as",
          witness && code(`${witness.method} ${witness.url} ${(witness.body ?? "").slice(0, 200)}`),
        ],
      ]),
    ),
  );
}

/** A key is written in backticks. @param {Way} way */
function cureOf(way) {
  return [
    h("b", {}, "Cure: "),
    way.fix.split("`").map((part, index) => (index % 2 ? code(part) : part)),
  ];
}

/** @param {AuthorityReport} report @param {string[]} held */
function exitsOf(report, held) {
  const closersOf = (/** @type {Way} */ way) => held.filter((name) => !way.taints.includes(name));
  const groups = Map.groupBy(report.ways, (way) => `${way.kind} ${way.cause}`).values();
  return [...groups].map((ways) => {
    const first = /** @type {Way} */ (ways[0]);
    const shareCure = ways.every((way) => way.fix === first.fix);
    const isClosed = ways.every((way) => closersOf(way).length);
    return h(
      "section",
      { class: "node", "data-tone": isClosed ? "closed" : first.kind },
      h("h3", {}, h("span", {}, recipients[first.kind]), h("small", {}, first.why)),
      folded(ways.map((way) => wayOf(way, closersOf(way), !shareCure, report.taints.length > 0))),
      shareCure && h("p", { class: "cure" }, cureOf(first)),
    );
  });
}

/** @param {SVGElement} canvas @param {HTMLElement} hub @param {HTMLElement[]} nodes */
function drawLinks(canvas, hub, nodes) {
  const frame = canvas.getBoundingClientRect();
  const middle = hub.getBoundingClientRect();
  const links = nodes.map((node) => {
    const box = node.getBoundingClientRect();
    const [near, far] = [middle.top + middle.height / 2 - frame.top, box.top + 19 - frame.top];
    const isSource = box.left < middle.left;
    const [x1, y1] = isSource ? [box.right - frame.left, far] : [middle.right - frame.left, near];
    const [x2, y2] = isSource ? [middle.left - frame.left, near] : [box.left - frame.left, far];
    const bend = (x1 + x2 - 6) / 2;
    return svg(
      "g",
      { "data-tone": node.dataset.tone },
      svg("path", { d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2 - 6} ${y2}` }),
      svg("polygon", { points: `${x2},${y2} ${x2 - 7},${y2 - 4} ${x2 - 7},${y2 + 4}` }),
    );
  });
  fill(canvas, links.reverse());
}

/** @param {AuthorityReport} report @param {string} name @param {string[]} held @param {AbortSignal} signal */
export function flowOf(report, name, held, signal) {
  const [sources, exits] = [sourcesOf(report.readable), exitsOf(report, held)];
  const canvas = svg("svg", { class: "links", "aria-hidden": "true" });
  const taints = held.length ? held.map((one) => tag("taint", one)) : h("small", {}, "not tainted");
  const hub = h("div", { class: "hub" }, h("b", {}, name), taints);
  const cut = (/** @type {number} */ more) =>
    more > 0 && note(`And ${exactly(more)} more, which `, code("postern authority"), " lists.");
  const column = (/** @type {string} */ title, /** @type {Child[]} */ ...children) =>
    h("div", { class: "column" }, h("header", { class: "heading" }, h("h2", {}, title)), children);
  const element = h(
    "div",
    { class: "flow" },
    canvas,
    column(
      "What it can read",
      sources.length ? sources : note("Nothing."),
      cut(report.readable_count - report.readable.length),
    ),
    hub,
    column(
      `Where that can go: ${counted(report.way_count, "way")}, worst first`,
      exits.length ? exits : note("There is no way out."),
      cut(report.way_count - report.ways.length),
      report.notes.map((one) => note(sentence(one))),
    ),
  );
  const sizes = new ResizeObserver(() => drawLinks(canvas, hub, [...sources, ...exits]));
  for (const one of [element, ...sources, ...exits]) sizes.observe(one);
  signal.addEventListener("abort", () => sizes.disconnect());
  return element;
}
