// Short messages at the foot of the page, and the progress of a running action.

import { $, element, sentence } from "./ui.js";

const toast = $("#toast");
let fading;

/** Moves the toast into the topmost dialog, which would otherwise cover it. */
export function raiseToast() {
  ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(toast);
}

function show(content, className, seconds) {
  toast.replaceChildren(content);
  Object.assign(toast, { className, hidden: false });
  raiseToast();
  clearTimeout(fading);
  if (seconds) fading = setTimeout(() => (toast.hidden = true), 1000 * seconds);
}

export const tell = (message) => show(sentence(message), "", 4);
export const tellFailure = (message) => show(sentence(message), "failed", 12);

/** Says that an action was done, with the agent's warning about it if there is one. */
export function tellDone(message, { warning } = {}) {
  if (warning) show(`${sentence(message)} ${sentence(warning)}`, "warning", 12);
  else tell(message);
}

/** A progress bar with its text. `sent` sets the share of an upload that has gone, from 0 to 1. */
export class Progress {
  #bar = element("progress");
  #text = element("span");
  #started = performance.now();
  #timer = setInterval(() => this.#write(), 500);
  #label;
  element = element("span", { className: "progress", role: "status" }, this.#bar, this.#text);

  constructor(label) {
    this.#label = label;
    this.#write();
  }

  sent = (share) => {
    if (share < 1) this.#bar.value = share;
    else this.#bar.removeAttribute("value");
    this.#write();
  };

  stop() {
    clearInterval(this.#timer);
    this.element.remove();
  }

  #write() {
    const seconds = Math.floor((performance.now() - this.#started) / 1000), share = this.#bar.position;
    this.#text.textContent = share >= 0 ? `Sending… ${Math.round(100 * share)}%` : `${this.#label}…${seconds > 1 ? ` ${seconds} s` : ""}`;
  }
}

const running = new Set(); // The labels of the actions that `perform` is running

/** Runs an action that has no dialog, once at a time. `job` gets the Progress, and tells the result. */
export async function perform(label, job) {
  if (running.has(label)) return;
  running.add(label);
  const progress = new Progress(label);
  show(progress.element, "");
  try {
    await job(progress);
  } catch (error) {
    tellFailure(error.message);
  } finally {
    progress.stop();
    running.delete(label);
  }
}
