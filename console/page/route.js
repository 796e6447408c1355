// The URL's fragment names the screen and its state, as in #traffic?outcome=refused.

export function screenName() {
  return location.hash.slice(1).split("?")[0] ?? "";
}

/** @param {string} name */
export function parameter(name) {
  return new URLSearchParams(location.hash.split("?")[1]).get(name) ?? "";
}

/** @param {string} screen @param {Record<string, string>} values */
export function linkTo(screen, values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return `#${screen}${query && "?"}${query}`;
}

/** It adds nothing to the browser's history. @param {Record<string, string>} values */
export function remember(values) {
  history.replaceState(null, "", linkTo(screenName(), values));
}
