// Requests over the last minutes: the allowed above the line, and the refused below it. Each side
// has its own scale, so that one refusal shows among thousands of requests.

import { fill, h, svg } from "./dom.js";
import { duration, exactly, roughly, when } from "./format.js";

const above = 40;
const below = 22;

/** @param {number[]} counts @param {number} room @param {boolean} isUp */
function bars(counts, room, isUp) {
  const most = Math.max(...counts, 4);
  const bar = (/** @type {number} */ count, /** @type {number} */ index) => {
    const height = Math.max((count / most) * room, 2).toFixed(1);
    return count
      ? `M${index}.1 ${above + (isUp ? -1 : 1)}h.8v${isUp ? "-" : ""}${height}h-.8z`
      : "";
  };
  return svg("path", { class: isUp ? "allowed" : "refused", d: counts.map(bar).join("") });
}

/** @param {HTMLElement} figure @param {Chart} chart */
export function drawChart(figure, { start, step, counted_since, allowed, refused }) {
  const sum = (/** @type {number[]} */ counts) => counts.reduce((a, b) => a + b, 0);
  const uncounted = Math.max((counted_since - start) / step, 0);
  const span = duration(allowed.length * step * 1000);
  const total = (/** @type {string} */ name, /** @type {number[]} */ counts) =>
    h(
      "div",
      { class: name, title: exactly(sum(counts)) },
      h("b", {}, roughly(sum(counts))),
      ` ${name}`,
    );
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${allowed.length} ${above + below + 1}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${sum(allowed)} allowed and ${sum(refused)} refused in the last ${span}`,
    },
    svg("rect", { class: "uncounted", width: uncounted, height: above + below + 1 }),
    svg("rect", { class: "axis", y: above - 0.5, width: allowed.length, height: 1 }),
    bars(allowed, above - 1, true),
    bars(refused, below, false),
  );
  const peak = Math.max(...allowed.map((count, index) => count + (refused[index] ?? 0)));
  const middle = uncounted
    ? `counted since ${when(counted_since * 1000)}`
    : peak > 0 && `at most ${exactly(peak)} in ${step} s`;
  fill(
    figure,
    h("figcaption", {}, total("allowed", allowed), total("refused", refused)),
    plot,
    h(
      "div",
      { class: "scale" },
      h("span", {}, `${span} ago`),
      h("span", {}, middle),
      h("span", {}, "now"),
    ),
  );
}
