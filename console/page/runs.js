// The runs screen: each project's runs, and beside them all of the one that is chosen.

import { get, messageOf, poll } from "./api.js";
import { diffOf } from "./diff.js";
import { arrange, button, code, empty, facts, fill, h, note, tag, warning } from "./dom.js";
import { counted, duration, exactly, lastPart, roughly, sentence, when } from "./format.js";
import { linkTo, parameter, remember } from "./route.js";
import { confirmUndo } from "./undo.js";

const runsAtFirst = 8;
const hostsShown = 30;

/** @param {Run} run */
function lengthOf(run) {
  if (run.state === "interrupted") return "";
  return duration((run.ended ? Date.parse(run.ended) : Date.now()) - Date.parse(run.started));
}

/** @param {Run} run */
function stateOf(run) {
  if (run.state !== "finished") return tag(run.state === "running" ? "good" : "write", run.state);
  return run.exit_status !== 0 && tag("anyone", `exit ${run.exit_status}`);
}

/** @param {number} part @param {number} whole @param {string} label */
function meter(part, whole, label) {
  const bar = h("span", { class: part >= whole ? "full" : "" });
  bar.style.width = `${Math.min((part / whole) * 100, 100).toFixed(1)}%`;
  const values = { "aria-valuenow": Math.min(part, whole), "aria-valuemax": whole };
  return h("span", { class: "meter", role: "meter", "aria-label": label, ...values }, bar);
}

/** @param {Project} project */
function budgetOf({ budget, why_no_budget }) {
  if (!budget) return why_no_budget && `not known: ${why_no_budget}`;
  const line = (
    /** @type {string} */ noun,
    /** @type {number=} */ spent,
    /** @type {number=} */ most,
  ) =>
    most !== undefined &&
    h(
      "div",
      { class: "usage" },
      h("span", {}, `${roughly(most)} ${noun} in ${duration(budget.per_ms)}`),
      spent === undefined ? h("span") : meter(spent, most, `The project's ${noun}`),
      h(
        "span",
        { class: "muted" },
        spent === undefined ? "counted in the store" : `${exactly(spent)} spent by the project`,
      ),
    );
  return [
    line("tokens", budget.spent_tokens, budget.tokens),
    line("calls", budget.spent_calls, budget.calls),
    budget.renews_ms &&
      h("div", { class: "muted" }, `renews in ${duration(budget.renews_ms - Date.now())}`),
  ];
}

/** @param {Project} project @param {Run} run */
function tokensOf(project, run) {
  const most = project.budget?.tokens;
  return Object.entries(run.tokens).map(([model, { calls, input, cached, output, estimated }]) =>
    h(
      "div",
      { class: "usage" },
      code(model),
      most !== undefined && meter(input + output, most, "Its share of the budget"),
      h(
        "span",
        { title: `${exactly(cached)} of the input were cached` },
        `${estimated ? "about " : ""}${exactly(input)} in, ${exactly(output)} out, ${counted(calls, "call")}`,
      ),
    ),
  );
}

/** @param {Project} project @param {Run} run */
function factsOf(project, run) {
  const traffic = (/** @type {Record<string, string>} */ filter) =>
    linkTo("traffic", { group: project.group ?? "", ...filter });
  const hosts = Object.entries(run.hosts).sort((a, b) => b[1] - a[1]);
  const hostLinks = hosts
    .slice(0, hostsShown)
    .map(([host, count]) =>
      h(
        "a",
        { class: "host", href: traffic({ q: host.replace(/:\d+$/, "") }) },
        code(host),
        h("i", {}, exactly(count)),
      ),
    );
  const pushes = run.pushes.map(({ ref, repository, deletes }) =>
    h("div", {}, code(ref), deletes ? " deleted from " : " to ", code(repository)),
  );
  const refusals = run.refusals.slice(0, 5).map(({ request }) => h("div", {}, code(request)));
  const tokens = tokensOf(project, run);
  return facts([
    ["Folder", code(run.folder)],
    [
      "Started",
      [
        when(run.started),
        lengthOf(run) && `, ${run.ended ? "took" : "running for"} ${lengthOf(run)}`,
      ],
    ],
    ["Beside", run.beside.length > 0 && `run ${run.beside.join(", ")}, whose changes are included`],
    [
      "Hosts",
      hosts.length
        ? [hostLinks, hosts.length > hostsShown && ` and ${hosts.length - hostsShown} more`]
        : "none",
    ],
    [
      "Refused",
      run.refused > 0 && [
        h("a", { href: traffic({ outcome: "refused" }) }, counted(run.refused, "request")),
        refusals,
      ],
    ],
    ["Pushed", pushes.length > 0 && pushes],
    ["Tokens", tokens.length > 0 && tokens],
    ["Budget", budgetOf(project)],
    ["Not kept", run.not_kept.length > 0 && code(run.not_kept.join(", "))],
  ]);
}

/** What shows one run, and a way to bring it up to date.
 * @param {HTMLElement} root @param {() => void} refresh @param {AbortSignal} signal */
function runPanel(root, refresh, signal) {
  const [title, about, changes] = [h("h2"), h("div"), h("div", { class: "changes" })];
  /** @type {{project: Project, run: Run} | null} */
  let shown = null;
  let asked = 0;
  const undo = button("Undo…", () => shown && confirmUndo(root, shown.project, shown.run, refresh));
  const compare = async () => {
    if (!shown) return;
    const { project, run } = shown;
    const turn = ++asked;
    fill(
      changes,
      note(
        run.checkpoint ? "Comparing…" : "This run has no checkpoint, so its changes are not known.",
      ),
    );
    if (!run.checkpoint) return;
    try {
      const diff = await get("diff", { project: project.id, run: String(run.id) }, signal);
      if (turn === asked) fill(changes, diffOf(diff, run.id));
    } catch (error) {
      if (turn === asked) fill(changes, warning(sentence(messageOf(error))));
    }
  };
  const again = button("Compare again", compare, { class: "small" });
  const element = h(
    "article",
    { id: "run" },
    h("header", {}, title, undo),
    about,
    h("header", { class: "heading" }, h("h2", {}, "Changed files"), again),
    changes,
  );
  const show = (/** @type {Project} */ project, /** @type {Run} */ run) => {
    const isOther =
      shown?.project.id !== project.id || shown.run.id !== run.id || shown.run.state !== run.state;
    shown = { project, run };
    again.hidden = run.state !== "running" || !run.checkpoint;
    undo.disabled = run.state === "running" || !run.checkpoint;
    undo.title = run.state === "running" ? "End the run first" : "";
    fill(
      title,
      h("span", { class: "muted" }, `Run ${run.id}`),
      " ",
      stateOf(run),
      code(run.command),
    );
    fill(
      about,
      run.warnings.map((one) => warning(sentence(one))),
      h("dl", {}, factsOf(project, run)),
    );
    if (isOther) compare();
  };
  return { element, show };
}

/** @param {Run} run */
function lineOf(run) {
  const parts = [
    when(run.started),
    lengthOf(run),
    run.files_changed && counted(run.files_changed, "file"),
    run.pushes.length && counted(run.pushes.length, "push"),
    run.refused && `${exactly(run.refused)} refused`,
  ];
  return [
    h("span", { class: "number" }, run.id),
    code(run.command),
    h("span", {}, run.warnings.length > 0 && tag("write", "warning"), stateOf(run)),
    h("small", {}, parts.filter(Boolean).join(" · ")),
  ];
}

/** @type {ShowScreen} */
export function showRuns(root, signal) {
  let chosen = { project: parameter("project"), run: parameter("run") };
  /** @type {Project[]} */
  let projects = [];
  /** @type {Set<string>} */
  const unfolded = new Set();
  /** Elements are kept from one drawing to the next, and with them the focus.
   * @type {Map<string, HTMLElement>} */
  const kept = new Map();
  const keep = (/** @type {string} */ key, /** @type {() => HTMLElement} */ make) => {
    const element = kept.get(key) ?? make();
    kept.set(key, element);
    return element;
  };
  const [problems, body] = [h("div"), h("div")];
  const list = h("nav", { id: "projects", "aria-label": "Runs" });
  const panel = runPanel(root, () => refresh(), signal);
  const columns = h("div", { class: "columns" }, list, panel.element);
  const advice = "Each run in a sandbox is listed here, with what it reached, spent and changed.";
  const nothing = empty("No runs yet", advice, "postern run -- claude");
  root.append(problems, body);

  const choose = (/** @type {Project} */ project, /** @type {Run} */ run) => {
    chosen = { project: project.id, run: String(run.id) };
    remember(chosen);
    draw();
    if (panel.element.offsetTop > list.offsetTop + 1) panel.element.scrollIntoView();
    else scrollTo(0, 0);
  };
  const elementsOf = (/** @type {Project} */ project, /** @type {Run} */ current) => {
    const { id, folder } = project;
    const runs = project.runs.filter(
      (run, index) => index < runsAtFirst || unfolded.has(id) || run === current,
    );
    const lines = runs.map((run) => {
      const line = keep(`${id}/${run.id}`, () =>
        button("", () => choose(project, run), { class: "run" }),
      );
      line.ariaCurrent = run === current ? "true" : null;
      fill(line, lineOf(run));
      return line;
    });
    const unfold = () =>
      button("Show older runs", () => unfolded.add(id) && draw(), { class: "quiet small" });
    return [
      keep(id, () => h("h2", { title: folder }, lastPart(folder), h("code", {}, folder))),
      ...lines,
      ...(runs.length < project.runs.length ? [keep(`${id}/more`, unfold)] : []),
    ];
  };
  const draw = () => {
    const project = projects.find((one) => one.id === chosen.project) ?? projects[0];
    const run = project?.runs.find((one) => String(one.id) === chosen.run) ?? project?.runs[0];
    arrange(body, [run ? columns : nothing]);
    if (!project || !run) return;
    // A run that starts later does not take the place of the one that is being read.
    chosen = { project: project.id, run: String(run.id) };
    arrange(
      list,
      projects.flatMap((one) => elementsOf(one, run)),
    );
    panel.show(project, run);
  };
  const load = async () => {
    /** @type {{projects: Project[], problems: string[]}} */
    const answer = await get("runs", {}, signal);
    const latest = (/** @type {Project} */ one) => Date.parse(one.runs[0]?.started ?? "");
    projects = answer.projects.sort((a, b) => latest(b) - latest(a));
    fill(
      problems,
      answer.problems.map((one) => warning(code(one))),
    );
    draw();
  };
  const refresh = poll(load, 2000, signal, (why) => fill(problems, warning(sentence(why))));
}
