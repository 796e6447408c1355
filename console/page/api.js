// Requests to the console's server. The token is kept for this origin, which includes the port. A
// cookie would go to every port of the host, and so to a sandbox's published dev server.

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let token = "";

/** Takes the token out of the URL, so that no bookmark or shared screen has it. */
export function takeToken() {
  const given = /^#token=(\w+)/.exec(location.hash)?.[1];
  if (!given) return;
  history.replaceState(null, "", "#approvals");
  token = given;
  try {
    localStorage.setItem("token", given);
  } catch {
    // Storage is turned off, so the token lasts as long as this page.
  }
}

/** @param {string} name */
export function stored(name) {
  try {
    return localStorage.getItem(name) ?? "";
  } catch {
    return "";
  }
}

// A new console's URL, opened in one tab, unlocks the others.
addEventListener("storage", (event) => {
  if (event.key === "token") token = "";
});

/** @param {string} target @param {RequestInit} options @returns {Promise<any>} */
async function send(target, options) {
  const headers = {
    Authorization: `Bearer ${token || stored("token")}`,
    "Content-Type": "application/json",
  };
  let response, answer;
  try {
    response = await fetch(`/api/${target}`, { ...options, headers, credentials: "omit" });
    answer = await response.json();
  } catch {
    throw new ApiError(0, "the console does not answer");
  }
  if (!response.ok) throw new ApiError(response.status, String(answer.error));
  return answer;
}

/** @param {string} path @param {Record<string, string>} query @param {AbortSignal} [signal] */
export function get(path, query = {}, signal) {
  return send(`${path}?${new URLSearchParams(query)}`, { signal });
}

/** @param {string} path @param {object} body */
export function post(path, body) {
  return send(path, { method: "POST", body: JSON.stringify(body) });
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Calls `load` again and again while the page is visible, never twice at once. What it returns asks
 * for the next call now. A lost connection is not its to report, since the banner does.
 * @param {() => Promise<void>} load @param {number} interval @param {AbortSignal} signal
 * @param {(message: string) => void} onFailure
 */
export function poll(load, interval, signal, onFailure) {
  let wake = () => {};
  (async () => {
    while (!signal.aborted) {
      const woken = new Promise((resolve) => (wake = () => resolve(null)));
      try {
        if (!document.hidden) await load();
      } catch (error) {
        if (!(error instanceof ApiError) || ![0, 401].includes(error.status))
          onFailure(messageOf(error));
      }
      await Promise.race([woken, sleep(interval)]);
    }
  })();
  document.addEventListener("visibilitychange", () => wake(), { signal });
  return () => wake();
}
