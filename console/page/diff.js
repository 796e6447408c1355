// A run's changed files, each of which opens to its hunks.

import { code, h, note, tag } from "./dom.js";
import { counted } from "./format.js";

const maxLines = 1500;
const linesOpenAtFirst = 400;

/** @param {string[]} lines */
function hunksOf(lines) {
  let [before, after] = [0, 0];
  const rows = lines.map((line) => {
    const start = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (start) [before, after] = [Number(start[1]), Number(start[2])];
    const kind = { "+": "added", "-": "deleted", " ": "same" }[line.charAt(0)];
    if (!kind)
      return h("tr", { class: "between" }, h("td", { colspan: 3 }), h("td", {}, code(line)));
    const endsInReturn = line.endsWith("\r");
    return h(
      "tr",
      { class: kind },
      h("td", {}, kind !== "added" && before++),
      h("td", {}, kind !== "deleted" && after++),
      h("td", {}, line.charAt(0)),
      h(
        "td",
        {},
        code(line.slice(1, endsInReturn ? -1 : undefined), endsInReturn && h("i", {}, "␍")),
      ),
    );
  });
  return h("table", { class: "hunks" }, rows);
}

/** @param {ChangedFile} file @param {string[]} lines @param {boolean} isOpen @param {number} run */
function fileOf(file, lines, isOpen, run) {
  const isCut = file.is_cut || lines.length > maxLines;
  const count = (/** @type {string} */ sign) =>
    lines.filter((line) => line.startsWith(sign)).length;
  const element = h(
    "details",
    { class: "file", open: isOpen },
    h(
      "summary",
      {},
      h("span", { class: `change ${file.change}` }, file.change),
      code(file.path),
      file.runs_on_host && tag("anyone", "the host may run this"),
      file.remark && h("code", { class: "muted" }, file.remark),
      h(
        "span",
        { class: "size" },
        file.is_cut
          ? "large"
          : [
              count("+") > 0 && h("ins", {}, `+${count("+")}`),
              count("-") > 0 && h("del", {}, `−${count("-")}`),
            ],
      ),
    ),
  );
  const draw = () => {
    if (!element.open || element.children.length > 1) return;
    element.append(
      h(
        "div",
        {},
        hunksOf(lines.slice(0, maxLines)),
        isCut &&
          note(
            "This diff is too large, and is cut here. ",
            code(`postern diff ${run}`),
            " has all of it.",
          ),
        !isCut && !lines.length && note("There are no lines to compare."),
      ),
    );
  };
  element.addEventListener("toggle", draw);
  draw();
  return element;
}

/** @param {Diff} diff @param {number} run */
export function diffOf({ files, file_count, refs }, run) {
  if (!files.length && !refs.length) return note("It changed no files.");
  let room = linesOpenAtFirst;
  const elements = files.map((file) => {
    const lines = file.hunks.split("\n").filter(Boolean);
    const isOpen = lines.length > 0 && lines.length <= room;
    if (isOpen) room -= lines.length;
    return fileOf(file, lines, isOpen, run);
  });
  const more = file_count - files.length;
  return [
    refs.map(({ name, before, after }) =>
      h(
        "p",
        { class: "ref" },
        h("span", { class: "change" }, "ref"),
        code(name),
        h("code", { class: "muted" }, `${before} → ${after}`),
      ),
    ),
    elements,
    more > 0 &&
      note(`The list is cut: `, code(`postern diff ${run}`), ` has ${counted(more, "more file")}.`),
  ];
}
