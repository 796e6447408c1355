// Numbers, times and names, in words.

import { code, h } from "./dom.js";

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

export const exactly = whole.format;
export const roughly = compact.format;

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${exactly(count)} ${noun}${count === 1 ? "" : count > 1 && /(sh|ch)$/.test(noun) ? "es" : "s"}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  const both = (/** @type {number} */ size, /** @type {string} */ unit, part = 1, small = "s") => {
    const rest = Math.floor((seconds % size) / part);
    return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${small}` : ""}`;
  };
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 600) return both(60, "min");
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? both(3600, "h", 60, "min") : both(86400, "days", 3600, "h");
}

/** The time of day, or for another day the date too. @param {string | number} time */
export function when(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "?";
  return (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date);
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 3);
  return `${(count / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {string} path */
export function lastPart(path) {
  return path.split("/").findLast(Boolean) ?? path;
}

/** @param {string} text */
export function sentence(text) {
  const trimmed = text.trim();
  return trimmed.charAt(0).toUpperCase() + trimmed.slice(1) + (/[.?!]$/.test(trimmed) ? "" : ".");
}

/** @param {string} host @param {number} port */
export function hostAndPort(host, port) {
  return (host.includes(":") ? `[${host}]` : host) + (port && port !== 443 ? `:${port}` : "");
}

/** Its folder's name, unless another has the same. @param {Instance} one @param {Instance[]} all */
export function nameOf(one, all) {
  if (one.server)
    return all.some((other) => other.server && other !== one) ? `server ${one.place}` : "server";
  const name = lastPart(one.place);
  const isShared = all.some((other) => other.place !== one.place && lastPart(other.place) === name);
  return isShared ? one.place : name;
}

/** From the first process to the caller. @param {string} binary @param {string[]} ancestors */
export function processChain(binary, ancestors) {
  if (!binary) return "an unknown program";
  // A subshell is the same program again.
  const steps = ancestors
    .filter((path, index) => path !== ancestors[index - 1])
    .toReversed()
    .map((path) => h("li", { title: path }, code(lastPart(path))));
  return h("ol", { class: "chain" }, steps, h("li", {}, code(binary)));
}
