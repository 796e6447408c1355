// The approvals screen: open questions and live grants.

import { post } from "./api.js";
import { board, watchBoard } from "./board.js";
import { arrange, button, code, empty, fill, h, note, warning } from "./dom.js";
import { counted, duration, exactly, sentence, when } from "./format.js";
import { guarded } from "./guard.js";
import { notifyButton } from "./notify.js";
import { QuestionCard, linesOf, ownerOf } from "./question.js";
import { toast, toastFailure } from "./toast.js";

const lingering = 6000;
const maxCards = 100;

/** @param {Grant} grant */
function grantItem(grant) {
  const expiry = h("span", { class: "status", title: `until ${when(grant.expires)}` });
  const revoke = async () => {
    try {
      await post("revoke", { key: grant.key });
      toast(["Revoked ", code(grant.id), ". Whatever was using it is cut."]);
    } catch (error) {
      toastFailure(error);
    }
  };
  const element = h(
    "li",
    { class: "grant", "data-id": grant.id },
    h("header", {}, ownerOf(grant), code(grant.id), expiry),
    linesOf(grant.opens),
    h(
      "footer",
      {},
      h("span", { class: "muted" }, grant.once ? "once, by " : "by ", grant.user),
      guarded(button("Revoke", revoke, { class: "danger small" })),
    ),
  );
  const tick = () => fill(expiry, `${duration(Date.parse(grant.expires) - Date.now())} left`);
  return { element, tick };
}

/** @type {ShowScreen} */
export function showApprovals(root, signal) {
  /** @type {Map<string, QuestionCard>} */
  const cards = new Map();
  /** @type {Map<string, ReturnType<typeof grantItem>>} */
  let items = new Map();
  const list = h("div", { id: "questions" });
  const grants = h("ul", { id: "grants" });
  const [afterQuestions, afterGrants] = [h("div"), h("div")];
  const side = h(
    "section",
    {},
    h("header", { class: "heading" }, h("h2", {}, "Grants")),
    grants,
    afterGrants,
  );
  const firstHeld = () => list.querySelector(":scope > .held");
  const toHeld = button("", () => /** @type {HTMLElement?} */ (firstHeld())?.focus(), {
    id: "held",
    class: "quiet small",
    hidden: true,
  });
  const heading = h(
    "header",
    { class: "heading" },
    h("h2", {}, "Questions"),
    toHeld,
    notifyButton(),
  );
  root.append(h("section", {}, heading, list, afterQuestions), side);

  let movedOverGrants = -Infinity;
  side.addEventListener("pointermove", () => (movedOverGrants = performance.now()));

  // A new card goes last, and one that has ended stays while the pointer is on the list.
  const showQuestions = (/** @type {Approvals} */ { questions, problems }) => {
    const open = new Set(questions.map((one) => one.key));
    const isAiming = side.offsetTop > list.offsetTop && performance.now() - movedOverGrants < 2000;
    const isHovered = list.matches(":hover");
    for (const [key, card] of cards) {
      if (open.has(key)) continue;
      card.vanish();
      if (!card.endedAt || Date.now() - card.endedAt < lingering || isHovered || isAiming) continue;
      if (card.element.matches(":focus-within")) list.focus({ preventScroll: true });
      cards.delete(key);
    }
    const isHeld = (/** @type {Question} */ one) => Number(Boolean(one.held_until));
    for (const question of questions.toSorted((a, b) => isHeld(b) - isHeld(a))) {
      cards.get(question.key)?.update(question);
      if (!cards.has(question.key) && (cards.size < maxCards || isHeld(question)) && !isAiming)
        cards.set(question.key, new QuestionCard(question));
    }
    arrange(
      list,
      [...cards.values()].map((card) => card.element),
    );
    // One that is held may have come below many that are not.
    toHeld.hidden = !firstHeld()?.previousElementSibling;
    fill(toHeld, `${questions.filter(isHeld).length} held ↓`);
    const unseen = questions.filter((one) => !cards.has(one.key)).length;
    const advice =
      "When an agent tries something that its policy does not allow, the question appears here. " +
      "While this page is open, the request waits for your answer.";
    fill(
      afterQuestions,
      !cards.size && empty("No open questions", advice, "postern run -- claude"),
      unseen > 0 &&
        !isAiming &&
        note(`${counted(unseen, "more question")} will follow as you answer these.`),
      problems.map((problem) => warning(sentence(problem))),
    );
  };

  const showGrants = (/** @type {Approvals} */ approvals) => {
    items = new Map(approvals.grants.map((one) => [one.key, items.get(one.key) ?? grantItem(one)]));
    for (const item of items.values()) item.tick();
    arrange(
      grants,
      [...items.values()].map((item) => item.element),
    );
    const more = approvals.grant_count - items.size;
    fill(
      afterGrants,
      !items.size && note("None is live. What you allow for a time is listed here until it ends."),
      more > 0 && note(`And ${exactly(more)} more, which `, code("postern approvals"), " lists."),
    );
  };

  list.tabIndex = -1;
  watchBoard(() => {
    if (!board.approvals) return;
    showQuestions(board.approvals);
    showGrants(board.approvals);
  }, signal);
}
