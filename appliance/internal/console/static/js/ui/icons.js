// The icons, each one path on a grid of 16.

const PATHS = {
  sandboxes: "M8 1.8l5.5 3v6.4L8 14.2l-5.5-3V4.8zM2.7 4.9L8 7.8l5.3-2.9M8 7.8V14",
  templates: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  secrets: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2M8 9.5V11",
  capacity: "M2.5 2.5h11V7h-11zM2.5 9h11v4.5h-11zM5 4.75h.1M5 11.25h.1",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  resume: "M5 3l7.5 5L5 13z",
  snapshot: "M2 5h2.5l1-2h5l1 2H14v8H2zM8 6.7a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  command: "M3 4l4 4-4 4M8.5 12H13",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  network: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M2 8h12M8 2c-3 3-3 9 0 12 3-3 3-9 0-12",
  lifecycle: "M8 2v6M4.7 4a5.2 5.2 0 1 0 6.6 0",
  call: "M2.5 5.5h10l-2.5-2.5M13.5 10.5h-10L6 13",
  log: "M3 4h10M3 8h10M3 12h6",
  warning: "M8 2.2L14.3 13.3H1.7zM8 6.5v3M8 11.4v.1",
  system: "M2 3h12v8H2zM6 13.5h4M8 11v2.5",
  light: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  dark: "M13.5 9.5A5.7 5.7 0 0 1 6.5 2.5a5.7 5.7 0 1 0 7 7z",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
