// The authority screen: one workload's taints, and its ways out.

import { get, poll } from "./api.js";
import { code, empty, fill, h, offer, tag, warning } from "./dom.js";
import { flowOf } from "./flow.js";
import { lastPart, nameOf, when } from "./format.js";
import { linkTo, parameter, remember } from "./route.js";

/** @param {Taint} taint @param {Instance} subject */
function taintOf(taint, subject) {
  const request = linkTo("traffic", { group: subject.group, q: taint.request ?? "" });
  return h(
    "li",
    {},
    tag("taint", taint.taint),
    h(
      "div",
      {},
      `Since ${when(taint.time)}, from `,
      taint.request ? h("a", { href: request }, code(taint.cause)) : taint.cause,
      taint.binary && [", by ", code(taint.binary)],
      taint.entry && [", under the entry ", code(taint.entry)],
      taint.open_ports && `. Opened again: port ${taint.open_ports.join(", ")}`,
      ".",
      taint.request &&
        h(
          "div",
          { class: "muted" },
          code(`postern taints --clear ${taint.taint}`),
          " ends it, though the workload's files may still hold the data.",
        ),
    ),
  );
}

/** @type {ShowScreen} */
export function showAuthority(root, signal) {
  let wanted = {
    instance: parameter("instance"),
    group: parameter("group"),
    workload: parameter("workload"),
  };
  /** @type {Instance[]} */
  let subjects = [];
  /** @type {{version: string, report?: AuthorityReport}} */
  let last = { version: "" };
  let drawn = { key: "", stop: new AbortController() };
  const choose = () => {
    const group = subjects.find((one) => one.id === subjectChoice.value)?.group ?? "";
    wanted = { instance: subjectChoice.value, group, workload: workloadChoice.value };
    remember(wanted);
    refresh();
  };
  const subjectChoice = h("select", { "aria-label": "Project or server", onchange: choose });
  const workloadChoice = h("select", { "aria-label": "Workload", onchange: choose });
  const place = h("code", { class: "muted" });
  const tools = h("div", { class: "tools", hidden: true }, subjectChoice, workloadChoice, place);
  const [problems, taints, body] = [h("div"), h("ul", { id: "taints" }), h("div")];
  root.append(tools, problems, taints, body);

  const draw = (/** @type {Authority} */ answer, /** @type {Instance} */ subject) => {
    const { workload = "", workloads = [], version = "" } = answer;
    const labelOf = (/** @type {Instance} */ one) =>
      nameOf(one, subjects) + (one.running ? " (running)" : "");
    offer(
      subjectChoice,
      subjects.map((one) => [one.id, labelOf(one)]),
      subject.id,
    );
    offer(
      workloadChoice,
      workloads.map((one) => [one, one]),
      workload,
    );
    workloadChoice.hidden = workloads.length < 2;
    fill(place, subject.place);
    fill(
      taints,
      answer.taints?.map((one) => taintOf(one, subject)),
    );
    if (version !== last.version) last = { version, report: answer.report };
    const names = [
      ...(answer.taints ?? []).map((one) => one.taint),
      ...(last.report?.starts_with ?? []),
    ];
    const held = [...new Set(names)];
    const key = JSON.stringify([version, held]);
    if (key === drawn.key) return;
    drawn.stop.abort();
    drawn = { key, stop: new AbortController() };
    const name = subject.server ? workload : lastPart(subject.place);
    body.replaceChildren(
      last.report
        ? flowOf(last.report, name, held, AbortSignal.any([drawn.stop.signal, signal]))
        : "",
    );
  };
  const load = async () => {
    const asked = wanted;
    /** @type {Authority} */
    const answer = await get("authority", { ...asked, seen: last.version }, signal);
    if (asked !== wanted) return;
    subjects = answer.subjects;
    tools.hidden = !answer.subject;
    fill(
      problems,
      answer.problems?.map((one) => warning(code(one))),
    );
    if (answer.subject) {
      // Another that starts later does not take its place.
      wanted = { ...wanted, instance: answer.subject.id, group: answer.subject.group };
      return draw(answer, answer.subject);
    }
    drawn.key = "";
    fill(taints);
    const advice =
      "Set a project up, or start a server. This screen then draws what it can read, and each way by which that can leave.";
    fill(body, empty("No policy to look at", advice, "postern init --agent claude"));
  };
  const refresh = poll(load, 1500, signal, (why) => fill(problems, warning(why)));
}
