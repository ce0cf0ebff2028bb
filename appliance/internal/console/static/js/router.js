// Keeps the place in the URL's hash, as #/SECTION/REF?QUERY.

/** Reads the hash, which anyone can have written. */
export function current() {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, ...rest] = path.split("/");
  return { section: section || "sandboxes", ref: decode(rest.join("/")), query: new URLSearchParams(query.join("?")) };
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/**
 * @param {string} section
 * @param {string} [ref]
 */
export const href = (section, ref) => `#/${section}${ref ? `/${encodeURIComponent(ref)}` : ""}`;

/**
 * Notes a page's filters in the URL, for a reload or a link, without drawing it anew.
 * @param {View} view
 * @param {Record<string, string>} values an empty one is removed
 */
export function remember(view, values) {
  for (const [name, value] of Object.entries(values)) {
    if (value) view.query.set(name, value);
    else view.query.delete(name);
  }
  if (!view.signal.aborted) history.replaceState(null, "", `${href(current().section, view.ref)}${view.query.size ? `?${view.query}` : ""}`);
}
