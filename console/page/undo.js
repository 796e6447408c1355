// Undoing a run, once the person has confirmed it.

import { messageOf, post } from "./api.js";
import { button, code, fill, h, warning } from "./dom.js";
import { counted, sentence } from "./format.js";
import { guarded } from "./guard.js";

/** @param {Undone} undone @param {Run} run */
function outcomeOf(undone, run) {
  if (undone.run === undefined) return [h("h3", {}, "There was nothing to put back")];
  const later = undone.later_edits;
  return [
    h("h3", {}, `${undone.failures.length ? "Partly undid" : "Undid"} run ${run.id}`),
    h(
      "p",
      {},
      `${counted(undone.files ?? 0, "file")} put back`,
      later > 0 && `, including ${counted(later, "file")} changed after the run`,
      `. To take this back, undo run ${undone.run}.`,
    ),
    undone.notes.map((one) => h("p", {}, code(one))),
    undone.failures.map((one) => warning(code(one))),
  ];
}

/** @param {HTMLElement} root @param {Project} project @param {Run} run @param {() => void} onDone */
export function confirmUndo(root, project, run, onDone) {
  const dialog = h("dialog", {
    "aria-label": `Undo run ${run.id}`,
    onclose: () => dialog.remove(),
  });
  const undo = async () => {
    fill(dialog, h("h3", {}, `Undoing run ${run.id}…`));
    const close = button("Close", () => dialog.close());
    try {
      const undone = await post("undo", { project: project.id, run: run.id });
      fill(dialog, outcomeOf(undone, run), h("footer", {}, close));
    } catch (error) {
      fill(
        dialog,
        h("h3", {}, "The undo has failed"),
        warning(sentence(messageOf(error))),
        h("footer", {}, close),
      );
    }
    close.focus();
    onDone();
  };
  const later = project.runs.filter((one) => one.id > run.id && one.folder === run.folder).length;
  fill(
    dialog,
    h("h3", {}, `Undo run ${run.id}?`),
    h(
      "p",
      {},
      "The files and the repository in ",
      code(run.folder),
      " go back to how they were before this run:",
    ),
    h("p", { class: "command" }, code(run.command)),
    h(
      "p",
      {},
      `Whatever was changed since goes too${later ? `, including the work of ${counted(later, "later run")}` : ""}. `,
      "The files are saved first, so you can undo the undo.",
    ),
    run.pushes.length > 0 && warning("What it pushed stays pushed."),
    h(
      "footer",
      {},
      button("Cancel", () => dialog.close(), { autofocus: true }),
      guarded(button(`Undo run ${run.id}`, undo, { class: "primary danger" })),
    ),
  );
  root.append(dialog);
  dialog.showModal();
}
