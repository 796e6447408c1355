// The open questions and the grants. They are followed on every screen, for the tab's title, and
// because requests are held only while somebody is watching.

import { ApiError, get, sleep } from "./api.js";

/** @typedef {"connecting" | "live" | "lost" | "locked"} Connection */

const events = new EventTarget();

export const board = {
  /** @type {Approvals | null} */
  approvals: null,
  /** @type {Connection} */
  connection: "connecting",
};

/** Calls the listener now, after each change, and each second.
 * @param {() => void} listener @param {AbortSignal} [signal] */
export function watchBoard(listener, signal) {
  events.addEventListener("change", listener, { signal });
  listener();
}

export async function followBoard() {
  const tell = () => events.dispatchEvent(new Event("change"));
  setInterval(tell, 1000);
  for (;;) {
    try {
      const seen = (board.connection === "live" && board.approvals?.version) || "";
      board.approvals = await get("approvals", { seen }, AbortSignal.timeout(8000));
      board.connection = "live";
    } catch (error) {
      board.connection = error instanceof ApiError && error.status === 401 ? "locked" : "lost";
    }
    tell();
    if (board.connection !== "live") await sleep(1000);
  }
}
