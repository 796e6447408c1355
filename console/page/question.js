// One question, with all that it takes to answer it.

import { ApiError, get, messageOf, post } from "./api.js";
import { block, button, code, facts, fill, h, offer, tag } from "./dom.js";
import {
  counted,
  duration,
  hostAndPort,
  lastPart,
  processChain,
  sentence,
  when,
} from "./format.js";
import { guarded } from "./guard.js";
import { toastFailure } from "./toast.js";

export const goneElsewhere = "This question has expired, or was answered elsewhere.";
const recipients = { anyone: "to anyone", write: "one party, write", read: "one party, read" };

export function durationChoice() {
  const select = h("select", { "aria-label": "For how long" });
  const seconds = [600, 3600, 8 * 3600, 24 * 3600];
  offer(
    select,
    seconds.map((one) => [String(one), duration(one * 1000)]),
    "3600",
  );
  return select;
}

/** @param {Listed} listed */
export function ownerOf(listed) {
  const name = listed.project ? lastPart(listed.project) : `server · ${listed.workload}`;
  return h("b", { class: "owner", title: listed.project ?? listed.state_dir }, name);
}

/** @param {string[]} lines */
export function linesOf(lines) {
  return lines.map((line) => h("div", { class: "line" }, code(line)));
}

/** @param {Question} question */
function requestOf(question) {
  const { method, host, port, path, query } = question;
  const isTunnel = method === "CONNECT";
  return h(
    "h3",
    { class: "request" },
    h("span", { class: "method" }, isTunnel ? "TUNNEL" : method),
    " ",
    code(h("b", {}, hostAndPort(host, port)), path, query && h("i", {}, `?${query}`)),
  );
}

/** @param {Question} question */
function canBeWidened(question) {
  const isPlain = question.method !== "CONNECT" && question.protocol !== "inference";
  const isNarrow = question.operation || question.proposal !== undefined;
  return isPlain && !isNarrow && question.usual_answer !== "once";
}

/** @param {Preview} preview */
function waysOf(preview) {
  if (!preview.ways) return h("span", { class: "muted" }, `not known: ${preview.why_no_rule}`);
  if (!preview.ways.length) return "no new one";
  return preview.ways.map((way) =>
    h(
      "div",
      {},
      tag(way.kind, recipients[way.kind]),
      " ",
      code(way.host),
      way.kind === "anyone" && `: ${way.why}`,
    ),
  );
}

export class QuestionCard {
  /** When it was answered or went, or 0 while it is open. */
  endedAt = 0;
  #question;
  #status = h("span", { class: "status" });
  #opens = h("div");
  #ways = h("div", {}, "…");
  #widen = h("input", { type: "checkbox", onchange: () => this.#preview() });
  #rule = h("details");
  #seconds = durationChoice();
  #reason = h("input", {
    "aria-label": "A reason for the agent",
    placeholder: "Reason (optional)",
    maxlength: 500,
  });
  #once = button("Allow once", () => this.#allow("once", "Allowed once."));
  #timed = button("Allow for", () =>
    this.#allow("for", `Allowed for ${duration(Number(this.#seconds.value) * 1000)}.`),
  );
  #always = button("Always", () => this.#allow("always", "The rule was added to the policy."));
  #footer = h("footer");
  #isSending = false;
  #isPreviewing = false;
  /** For the whole host, once that is chosen. @type {Preview | null} */
  #wider = null;

  /** @param {Question} question */
  constructor(question) {
    this.#question = question;
    const { id, reason, credentials, proposal, message } = question;
    const isOnceUsual = question.usual_answer === "once";
    (isOnceUsual ? this.#once : this.#timed).classList.add("primary");
    this.element = h(
      "article",
      { class: "question", "data-id": id, tabindex: -1, "aria-label": `Question ${id}` },
      h(
        "header",
        {},
        ownerOf(question),
        code(id),
        tag("", proposal === undefined ? reason : "proposal"),
        this.#status,
      ),
      requestOf(question),
      h(
        "dl",
        {},
        facts([
          [
            "Operation",
            question.operation && h("code", { class: "operation" }, question.operation),
          ],
          ["Asked by", processChain(question.binary, question.ancestors)],
          ["Agent says", proposal && h("q", {}, proposal)],
          ["Because", reason !== "host_not_allowed" && message && code(message)],
          ["Arguments", question.arguments && block(question.arguments)],
          [
            "Credential",
            credentials.length ? credentials.map((name) => tag("secret", name)) : "none",
          ],
          ["Would open", this.#opens],
          ["Way out", !isOnceUsual && question.protocol !== "inference" && this.#ways],
        ]),
      ),
      this.#rule,
      this.#footer,
    );
    this.#footer.append(this.#answers());
    fill(this.#opens, linesOf(question.opens));
    this.update(question);
    // A preview costs an authority report, so only a question that is seen gets one.
    const sighting = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      sighting.disconnect();
      if (this.#ways.isConnected && !this.endedAt) this.#preview();
    });
    sighting.observe(this.element);
  }

  #answers() {
    const deny = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#send("deny", { reason: this.#reason.value }, "Denied.");
    };
    return guarded(
      this.#once,
      h("span", { class: "joined" }, this.#timed, this.#seconds),
      this.#always,
      canBeWidened(this.#question) && h("label", {}, this.#widen, "Whole host"),
      h(
        "form",
        { class: "joined", onsubmit: deny },
        this.#reason,
        h("button", { class: "danger" }, "Deny"),
      ),
    );
  }

  /** Only its count, its hold and its rule can change. @param {Question} question */
  update(question) {
    if (this.endedAt) return;
    this.#question = question;
    const left = Date.parse(question.held_until ?? "") - Date.now();
    this.element.classList.toggle("held", left > 0);
    fill(
      this.#status,
      question.count > 1 && `${counted(question.count, "time")} · `,
      left > 0 ? h("b", {}, `held, ${duration(left)} left`) : `last at ${when(question.last)}`,
    );
    const isWide = this.#widen.checked;
    const isBusy = this.#isSending || (isWide && this.#isPreviewing);
    const { rule, why_no_rule } = isWide && this.#wider ? this.#wider : question;
    const can = (/** @type {string} */ answer) => question.answers.includes(answer);
    this.#once.disabled = isBusy || isWide || !can("once");
    this.#timed.disabled = this.#seconds.disabled = isBusy || !(isWide || can("for"));
    this.#always.disabled = isBusy || !rule;

    fill(
      this.#rule,
      h("summary", {}, rule ? "The rule that Always adds" : "Why it cannot be allowed always"),
      rule ? block(rule) : h("p", {}, sentence(why_no_rule ?? "no rule can name it")),
    );
  }

  /** It keeps its size, so that nothing below it moves. @param {string} outcome */
  end(outcome) {
    if (this.endedAt) return;
    this.endedAt = Date.now();
    if (this.element.matches(":focus-within")) this.element.focus({ preventScroll: true });
    this.#footer.style.minHeight = `${this.#footer.getBoundingClientRect().height}px`;
    this.element.classList.replace("held", "ended") || this.element.classList.add("ended");
    fill(this.#footer, h("p", { role: "status" }, outcome));
    fill(this.#status);
  }

  /** It is no longer listed, perhaps by an answer of ours that is still on its way back. */
  vanish() {
    if (!this.#isSending) this.end(goneElsewhere);
  }

  async #preview() {
    const widen = this.#widen.checked;
    this.#isPreviewing = true;
    this.update(this.#question);
    try {
      /** @type {Preview} */
      const preview = await get("preview", { key: this.#question.key, widen: String(widen) });
      if (widen !== this.#widen.checked || this.endedAt) return;
      if (widen) this.#wider = preview;
      fill(this.#opens, linesOf(preview.opens));
      fill(this.#ways, waysOf(preview));
    } catch (error) {
      // What is not shown must not be granted.
      this.#widen.checked = false;
      fill(this.#opens, linesOf(this.#question.opens));
      fill(this.#ways, waysOf({ opens: [], why_no_rule: messageOf(error) }));
    }
    this.#isPreviewing = false;
    this.update(this.#question);
  }

  /** @param {string} life @param {string} outcome */
  #allow(life, outcome) {
    const answer = { life, seconds: Number(this.#seconds.value), widen: this.#widen.checked };
    return this.#send("allow", answer, outcome);
  }

  /** @param {string} path @param {object} answer @param {string} outcome */
  async #send(path, answer, outcome) {
    if (this.#isSending) return;
    this.#isSending = true;
    try {
      await post(path, { key: this.#question.key, ...answer });
      this.end(outcome);
    } catch (error) {
      if (error instanceof ApiError && error.status === 410) this.end(goneElsewhere);
      else toastFailure(error);
    }
    this.#isSending = false;
    this.update(this.#question);
  }
}
