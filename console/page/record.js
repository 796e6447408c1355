// One audit record: its line in the list, and what that opens to.

import { messageOf, post } from "./api.js";
import { board, watchBoard } from "./board.js";
import { block, button, code, facts, fill, h, note, tag } from "./dom.js";
import { bytes, duration, exactly, hostAndPort, lastPart, processChain, when } from "./format.js";
import { guarded } from "./guard.js";
import { QuestionCard, durationChoice } from "./question.js";
import { toastFailure } from "./toast.js";

const forWantOfAGrant = ["host_not_allowed", "binary_not_allowed", "no_rule_matched"];

/** @param {AuditRecord} record @param {string} name */
const text = (record, name) => (typeof record[name] === "object" ? "" : String(record[name] ?? ""));

/** @param {AuditRecord} record @param {string} name */
const list = (record, name) =>
  [record[name] ?? []].flat().map((one) => (typeof one === "object" ? "" : String(one)));

/** @param {AuditRecord} record */
function targetOf(record) {
  const host = hostAndPort(text(record, "host"), Number(text(record, "port")));
  return [h("b", {}, host), text(record, "path")];
}

/** @param {Row} row @param {string} owner */
export function summaryOf({ record, outcome }, owner) {
  const field = (/** @type {string} */ name) => text(record, name);
  const isEvent = outcome === "event";
  const about = ["answer", "action", "result", "taint", "approval"].map(field).filter(Boolean);
  const workload = field("workload") === "default" ? "" : field("workload");
  const elapsed = Number(field("duration_ms"));
  return h(
    "summary",
    {},
    h("time", { title: field("time") }, when(field("time"))),
    h("span", { class: "outcome" }, isEvent ? field("event") : outcome),
    h("span", { class: "owner" }, workload || owner),
    h("code", { class: "program" }, isEvent ? field("user") : lastPart(field("binary"))),
    h("code", { class: "method" }, isEvent ? "" : field("method") || "TCP"),
    h(
      "code",
      { class: "target" },
      isEvent && `${about.join(" ")} `,
      targetOf(record),
      h("i", {}, " ", field("model") || field("operation")),
    ),
    h("code", { class: "result" }, field("reason") || field("status")),
    h(
      "span",
      { class: "elapsed" },
      field("duration_ms") && (elapsed < 1000 ? `${Math.round(elapsed)} ms` : duration(elapsed)),
    ),
  );
}

/** @param {Explanation} why @param {Row} row @returns {[string, Child][]} */
function reasoning(why, { record, outcome }) {
  const placed = (/** @type {Explanation["rule"]} */ one) =>
    one && [
      code(one.what),
      h("span", { class: "muted" }, " at "),
      h("code", { class: "source" }, one.source),
    ];
  const wasAllowed = (outcome === "allowed" || outcome === "failed") && !record.grant;
  return [
    ["Entry", placed(why.entry) ?? (text(record, "policy") && code(text(record, "policy")))],
    ["Rule", placed(why.rule)],
    ["Nearest miss", why.nearest && code(why.nearest)],
    [
      "Rule",
      wasAllowed &&
        !why.is_reproduced &&
        !record.route &&
        "not known, since the log keeps no query or body",
    ],
    [
      "Policy",
      why.has_policy_changed &&
        `has changed since, and this is by today's${why.is_allowed_now && !wasAllowed ? ", which allows it" : ""}`,
    ],
  ];
}

/** @param {Row} row */
function allowByUrl({ record, instance }) {
  const [method, path, binary] = ["method", "path", "binary"].map((name) => text(record, name));
  if (
    !method ||
    !path ||
    /[*?#]|\[CREDENTIAL\]/.test(path) ||
    record.operation ||
    record.looks_like
  )
    return note("This can be allowed only as a question, which the agent's next try opens.");
  const seconds = durationChoice();
  const allow = async (/** @type {string} */ life) => {
    const { host, port, workload } = record;
    try {
      const request = { instance, workload, host, port, method, path, binary };
      const receipt = await post("allow-request", {
        ...request,
        life,
        seconds: Number(seconds.value),
      });
      fill(box, h("div", { role: "status" }, block(receipt.text)));
    } catch (error) {
      toastFailure(error);
    }
  };
  const box = h(
    "div",
    { class: "allow" },
    h(
      "p",
      {},
      "Open ",
      code(`${method} `, targetOf(record)),
      " for ",
      binary ? code(binary) : "every program",
    ),
    guarded(
      h(
        "span",
        { class: "joined" },
        button("Allow for", () => allow("for"), { class: "primary" }),
        seconds,
      ),
      button("Always", () => allow("always")),
    ),
  );
  return box;
}

/** Its question, if that is still open. @param {Row} row @param {AbortSignal} signal */
function wayToAllow(row, signal) {
  const { record } = row;
  const isHeldAs = (/** @type {Question} */ one) =>
    row.outcome === "open" &&
    one.held_until &&
    one.method === record.method &&
    one.path === record.path;
  const asked = board.approvals?.questions.find(
    (one) =>
      one.host === record.host &&
      one.binary === text(record, "binary") &&
      (one.id === record.approval || isHeldAs(one)),
  );
  if (!asked) return forWantOfAGrant.includes(text(record, "reason")) && allowByUrl(row);
  const card = new QuestionCard(asked);
  watchBoard(() => {
    const now = board.approvals?.questions.find((one) => one.key === asked.key);
    if (now) card.update(now);
    else card.vanish();
  }, signal);
  return card.element;
}

/** @param {Row} row @param {AbortSignal} signal */
export function detailsOf(row, signal) {
  const { record } = row;
  const field = (/** @type {string} */ name) => text(record, name);
  const count = (/** @type {string} */ name) => Number(field(name));
  const tags = (/** @type {string} */ name, /** @type {string} */ tone) =>
    list(record, name).length > 0 && list(record, name).map((one) => tag(tone, one));
  const isRequest = row.outcome !== "event";
  const tokens = `${exactly(count("input_tokens"))} tokens in, ${exactly(count("output_tokens"))} out`;
  const why = h("dl", { class: "why" });
  const element = h(
    "div",
    { class: "details" },
    h(
      "dl",
      {},
      facts([
        [
          "Request",
          field("host") &&
            code(`${field("method")} `.trimStart(), targetOf(record), ` ${field("operation")}`),
        ],
        ["Process", isRequest && processChain(field("binary"), list(record, "ancestors"))],
        ["Message", field("message") && code(field("message"))],
        ["Grant", field("grant") && code(field("grant"))],
        ["Credential", tags("credentials", "secret")],
        ["Taints", tags("taints", "taint")],
        [
          "Model",
          field("model") && [
            code(field("model")),
            ", by the route ",
            code(field("route")),
            `: ${tokens}`,
          ],
        ],
        [
          "Bodies",
          count("bytes_sent") + count("bytes_received") > 0 &&
            `${bytes(count("bytes_sent"))} sent, ${bytes(count("bytes_received"))} received`,
        ],
      ]),
    ),
    why,
    h("details", {}, h("summary", {}, "The whole record"), block(JSON.stringify(record, null, 2))),
  );
  const explain = async () => {
    try {
      /** @type {Explanation} */
      const answer = await post("explain", { ...record, instance: row.instance });
      fill(why, facts(reasoning(answer, row)));
      if (answer.is_allowed_now) return;
    } catch (error) {
      fill(why, facts([["Rule", `not known: ${messageOf(error)}`]]));
    }
    const way = signal.aborted ? false : wayToAllow(row, signal);
    if (way) element.append(way);
  };
  if (isRequest && field("host") && !field("policy").startsWith("sandbox.")) explain();
  return element;
}
