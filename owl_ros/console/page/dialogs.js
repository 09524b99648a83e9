// Modal dialogs. One stays open until its action has succeeded, so nothing that was typed is lost.

import { Progress, raiseToast, tellFailure } from "./toast.js";
import { $, button, element, sentence } from "./ui.js";

export const hasDialog = () => Boolean($("dialog[open]"));
export const closeDialogs = () => document.querySelectorAll("dialog[open]:not(.token)").forEach((dialog) => dialog.close());

/**
 * A dialog, which opens at once.
 *
 * With a `verb`, it has a button that runs `action`, and closes if that does not throw. `action` gets
 * a Progress whose label is `doing`. `focus` is the element that the keyboard starts on.
 */
export class Dialog {
  isBusy = false;
  #error = element("p", { className: "failed", role: "alert", hidden: true });

  constructor({ title, body = [], verb, doing = "Saving", action, danger = false, className = "", focus }) {
    Object.assign(this, { action, doing });
    this.title = element("h2", { tabIndex: -1 }, title);
    this.body = element("div", { className: "body" }, ...body);
    this.confirm = element("button", { className: `primary${danger ? " danger" : ""}`, hidden: !verb }, verb);
    this.cancel = button(verb ? "Cancel" : "Close", () => this.close(), "cancel");
    this.footer = element("footer", {}, this.cancel, this.confirm);
    const form = element("form", {}, this.title, this.body, this.#error, this.footer);
    form.onsubmit = (event) => {
      event.preventDefault();
      if (this.action) this.run(this.doing, this.action);
    };
    this.element = element("dialog", { className, ariaLabel: title }, form);
    this.closed = new Promise((resolve) => (this.element.onclose = resolve)).then(() => {
      raiseToast();
      this.element.remove();
    });
    document.body.append(this.element);
    this.element.showModal();
    (focus ?? (verb && !danger ? this.confirm : this.title)).focus();
    focus?.select?.();
  }

  get isOpen() {
    return this.element.open;
  }

  close() {
    this.element.close();
  }

  /** Shows why something failed, or with "" takes that away. */
  fail(message) {
    if (this.isOpen) Object.assign(this.#error, { textContent: message && sentence(message), hidden: !message });
    else if (message) tellFailure(message);
  }

  /** Runs a job with a progress bar, unless one is running, and closes if it succeeds. */
  async run(doing, job) {
    if (this.isBusy) return;
    const progress = new Progress(doing), label = this.cancel.textContent;
    this.footer.prepend(progress.element);
    this.fail("");
    this.isBusy = this.confirm.disabled = true;
    this.cancel.textContent = "Close"; // A request that has been sent cannot be cancelled.
    try {
      await job(progress);
      this.close();
    } catch (error) {
      this.fail(error.message);
    } finally {
      progress.stop();
      this.isBusy = this.confirm.disabled = false;
      this.cancel.textContent = label;
    }
  }
}

// The second click of a double click would repeat an action, or hit whatever the first has put under
// the pointer. So would a key that is held down.
function dropRepeat(event) {
  const isRepeat = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  if (isRepeat && event.target.closest("button, #stage, dialog input") && !event.target.closest(".repeatable")) {
    event.preventDefault();
    event.stopPropagation();
  }
}
addEventListener("click", dropRepeat, true);
addEventListener("keydown", dropRepeat, true);
