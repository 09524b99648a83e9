// DOM helpers, dialogs and toasts. Text is never inserted as HTML.

export const $ = (selector, root = document) => root.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Replaces the children unless they are equal, so that a selection or an open menu survives. */
export function fill(parent, children) {
  const old = [...parent.childNodes];
  if (old.length !== children.length || children.some((child, i) => !child.isEqualNode(old[i]))) {
    parent.replaceChildren(...children);
  }
}

export const images = (urls) => urls.map((src) => element("img", { src, alt: "" }));

let fading;

/** Shows a message in the toast for a few seconds, and for longer if it is a failure. */
export function tell(message, failed = false) {
  const textContent = message.charAt(0).toUpperCase() + message.slice(1);
  Object.assign($("#toast"), { textContent, className: failed ? "failed" : "", hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").hidden = true), failed ? 12000 : 5000);
}

/**
 * Shows a modal question whose confirm button says `verb`. Resolves to the chosen one of `options`,
 * the edited `text`, or true if there is neither; and to null if it is cancelled.
 */
export function ask(question, verb, { text, secret, options } = {}) {
  const dialog = $("#question"), input = $("input", dialog), select = $("select", dialog);
  $("p", dialog).textContent = question;
  $(".primary", dialog).textContent = verb;
  Object.assign(input, { hidden: text === undefined, value: text ?? "", type: secret ? "password" : "text" });
  select.hidden = !options;
  select.replaceChildren(...(options ?? []));
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    const answer = () => (options ? select.value : input.hidden || input.value);
    dialog.onclose = () => resolve(dialog.returnValue ? answer() : null);
  });
}

export function ago(seconds) {
  if (seconds < 2) return "just now";
  const [size, unit] = [[86400, "days"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => seconds >= 2 * size);
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

/** Runs `job` for ever, with a pause between runs. It is skipped while the page is hidden. */
export async function repeat(milliseconds, job) {
  for (;;) {
    if (!document.hidden) await job().catch(() => {}); // The status poll reports a lost connection.
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
