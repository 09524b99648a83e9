// Helpers for the DOM, for text and for polling. Text is never inserted as HTML.

export const $ = (selector, root = document) => root.querySelector(selector);

/** A new element. A child that is false, null or undefined is left out. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false && child != null));
  return made;
}

export const button = (label, onclick, className = "") => element("button", { type: "button", className, onclick }, label);
export const hint = (...text) => element("p", { className: "hint" }, ...text);
export const stack = (...children) => element("div", { className: "stack" }, ...children);

/** Replaces the children unless they are equal, so that the focus or an open menu survives. */
export function fill(parent, children) {
  const old = [...parent.childNodes];
  if (old.length !== children.length || children.some((child, i) => !child.isEqualNode(old[i]))) {
    parent.replaceChildren(...children);
  }
}

/** Sets only those properties that differ, so that a poll causes no needless layout. */
export function update(target, properties) {
  for (const [name, value] of Object.entries(properties)) if (target[name] !== value) target[name] = value;
}

export const canHover = () => matchMedia("(hover: hover)").matches;
export const isShown = (target) => target.offsetParent !== null;

export const quoted = (name) => `“${name}”`;
export const count = (number, noun, plural = `${noun}s`) => `${number.toLocaleString()} ${number === 1 ? noun : plural}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capitalised(text) + (/[.?!]$/.test(text) ? "" : ".");

export function ago(seconds) {
  if (seconds < 2) return "just now";
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => seconds >= 2 * size);
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

/** An image's stamp in seconds, as a date or, on a recording's own clock, as a number. */
export const when = (stamp) =>
  stamp > 1e9 ? new Date(1000 * stamp).toLocaleString([], { dateStyle: "short", timeStyle: "short" }) : `at ${stamp.toFixed(1)} s`;

export const clock = (seconds) => element("time", {}, new Date(1000 * seconds).toLocaleTimeString());

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A request that was refused or got no answer. Its message is for the operator. */
export class RequestFailure extends Error {}

/** Runs `job` for ever, with a pause between runs. It is skipped while the page is hidden. */
export async function repeat(milliseconds, job) {
  for (;;) {
    try {
      if (!document.hidden) await job();
    } catch (error) {
      if (!(error instanceof RequestFailure)) reportError(error); // The status bar reports a lost connection.
    }
    await sleep(milliseconds);
  }
}
