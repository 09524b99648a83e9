// The editor of the class list: the names that the detector looks for.

import { post } from "./api.js";
import { nameKey, overview } from "./catalogue.js";
import { Dialog } from "./dialogs.js";
import { tellDone } from "./toast.js";
import { $, RequestFailure, button, count, element, hint, quoted } from "./ui.js";

const LISTED = 8; // Names in the summary of a change

let draft = null; // What was typed and not saved

/** The names of one list that the other lacks, after `verb`. It is "" if there are none. */
function missing(verb, names, others) {
  const keys = new Set(others.map(nameKey)), rest = names.filter((name) => !keys.has(nameKey(name)));
  const more = rest.length > LISTED ? ` and ${rest.length - LISTED} more` : "";
  return rest.length ? ` ${verb} ${rest.slice(0, LISTED).map(quoted).join(", ")}${more}.` : "";
}

function edit() {
  const inUse = overview.class_list, saved = inUse.join("\n");
  const text = element("textarea", { ariaLabel: "Known classes", value: draft ?? saved, spellcheck: false, autocapitalize: "none" });
  const names = () => text.value.split("\n").map((name) => name.trim()).filter(Boolean);
  const save = async (list, message) => {
    tellDone(message, await post("class_list", { names: list }));
    draft = null;
  };
  const action = () => {
    if (!names().length) throw new RequestFailure("give at least one name");
    return save(names(), "saved the class list");
  };
  const summary = hint(), discard = button("Discard my changes", () => showDraft(saved));
  const reset = button("Use the default list", () => dialog.run("Saving", () => save([], "the default list is in use again")));
  const intro = hint("The things that the robot looks for by name. Write one on each line, in English. A saved list outlasts a restart.");
  const body = [intro, text, summary, element("div", { className: "row" }, reset, discard)];
  const dialog = new Dialog({ title: "Class list", body, verb: "Save", action });

  function showDraft(value) {
    if (text.value !== value) text.value = value;
    draft = value === saved ? null : value;
    discard.hidden = draft === null;
    summary.textContent = `${count(names().length, "name")}.${missing("Adds", names(), inUse)}${missing("Removes", inUse, names())}`;
  }
  text.oninput = () => showDraft(text.value);
  text.oninput();
}

addEventListener("classes", () => ($("#class-list").hidden = !overview.is_list_editable));
$("#class-list").onclick = edit;
