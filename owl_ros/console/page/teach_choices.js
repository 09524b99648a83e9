// What the teach dialog can do with its views: name them, reject their label, or ignore them.
//
// Each choice has a `label`, an `element`, the `verb` of the dialog's button, and `commit`, which posts
// it. `open` is called when it is chosen. `views` resolves to the fields that name the captured views.

import { post } from "./api.js";
import { caption, classCalled, classes, isUnnamed, nameKey } from "./catalogue.js";
import { classRow } from "./class_actions.js";
import { affectedRow, previewElements } from "./preview.js";
import { Progress, tellDone } from "./toast.js";
import { RequestFailure, button, element, hint, quoted, sentence, sleep, stack } from "./ui.js";

const TYPING_PAUSE = 350; // Milliseconds before a name is previewed
const MAX_OFFERED = 8; // Existing classes beneath the name

/** Teaches a new name, or adds the views to the class that has it. `changed` is called when `verb` changes. */
export function nameChoice(views, startName, changed) {
  const input = element("input", { ariaLabel: "Name", placeholder: "A new name, or an existing class", autocomplete: "off", value: startName });
  const offers = element("div", { className: "row names" }), effect = element("div", { className: "stack preview" });
  const merged = new Set(); // The ids that have been ticked
  let pending; // Resolves to the preview of the name that is typed, or to an Error
  let latest; // The last preview that was started. The next waits for it, so that they cannot pile up.
  let isShown = false; // Whether that has been shown

  function teaching() {
    const existing = classCalled(input.value);
    return { name: existing?.name ?? input.value.trim(), add: Boolean(existing) };
  }

  function offerClasses() {
    const key = nameKey(input.value), existing = classCalled(input.value);
    const fitting = [...classes.values()].filter((info) => key && info !== existing && !isUnnamed(info) && !info.ignored && info.key.includes(key));
    fitting.sort((a, b) => b.key.startsWith(key) - a.key.startsWith(key) || a.key.length - b.key.length);
    const offer = (info) => button(info.name, () => ((input.value = info.name), onInput(0)), `chip ${info.known ? "known" : "discovered"}`);
    const note = existing ? `Adds to this ${existing.known ? "known" : "learned"} class.` : key ? "A new class." : "Type to search the classes.";
    offers.replaceChildren(hint(note, fitting.length > 0 && " Or pick:"), ...fitting.slice(0, MAX_OFFERED).map(offer));
  }

  function preview(delay) {
    const progress = new Progress("Checking what this would change");
    const isCurrent = () => pending === mine;
    const mine = (pending = latest = Promise.all([latest, sleep(delay)])
      .then(async () => {
        const source = await views.catch(() => null); // The dialog says why there are none.
        return source && isCurrent() ? post("preview", { ...source, ...teaching() }) : null;
      })
      .catch((error) => error)
      .then((result) => {
        progress.stop();
        if (!isCurrent() || !result) return result;
        isShown = !(result instanceof Error);
        effect.replaceChildren(...(isShown ? previewElements(result, merged) : [element("p", { className: "warning" }, sentence(result.message))]));
        return result;
      }));
    effect.replaceChildren(progress.element);
  }

  function onInput(delay) {
    isShown = false;
    pending = null;
    offerClasses();
    if (input.value.trim()) preview(delay);
    else effect.replaceChildren();
    changed();
  }
  input.oninput = () => onInput(TYPING_PAUSE);

  /** Waits for the preview. If that has anything to say, it throws without a message, so that it is read. */
  async function awaitPreview() {
    if (isShown) return;
    if (!effect.querySelector("progress")) preview(0); // The last one failed.
    const mine = pending, result = await mine;
    if (result instanceof Error) {
      effect.replaceChildren();
      throw result;
    }
    if (mine === pending && !result.is_warning && !result.affected.length) return;
    effect.scrollIntoView({ block: "nearest" });
    throw new RequestFailure("");
  }

  return {
    label: "Name it",
    element: stack(input, offers, effect),
    input,
    open: () => pending ?? onInput(0),
    get verb() {
      const { name, add } = teaching();
      return add ? `Add to ${quoted(name)}` : "Teach";
    },
    async commit() {
      if (!input.value.trim()) throw new RequestFailure("give it a name");
      const source = await views;
      await awaitPreview();
      const { name, add } = teaching();
      const class_ids = [...effect.querySelectorAll(":checked")].map(({ value }) => Number(value));
      tellDone(`${add ? "added to" : "taught"} ${quoted(name)}`, await post("teach", { ...source, name, add, class_ids }));
    },
  };
}

/** Says that the views are not of the class `info`. */
export function rejectChoice(views, info) {
  const name = quoted(caption(info));
  return {
    label: "Not this",
    element: stack(element("p", {}, `This is not ${name}.`), hint("Things like it will no longer get that label. The class stays:"), classRow(info)),
    verb: `Not ${name}`,
    commit: async () => tellDone(`it is no longer ${name}`, await post("reject", { ...(await views), class_id: info.class_id })),
  };
}

/** Ignores things like the views or, if `info` is a learned class, that whole class. */
export function ignoreChoice(views, info) {
  const radio = (checked) => element("input", { type: "radio", name: "scope", checked });
  const wholeClass = info && !info.known && radio(true), alike = stack();
  let isOpened = false;
  const scopes = wholeClass
    ? [hint("Ignore its whole class:"), classRow(info, wholeClass), element("div", { className: "class-row" }, element("label", {}, radio(false), "Or only things like this one"), alike)]
    : [alike];
  return {
    label: "Ignore",
    element: stack(element("p", {}, "Things like this are no longer reported, learned or mapped. You can restore them under Ignored."), ...scopes),
    verb: "Ignore",
    async open() {
      if (isOpened || wholeClass) return;
      isOpened = true;
      // What would take a new name is what would be ignored.
      const { affected = [] } = await views.then((source) => post("preview", { ...source, name: "things to ignore" })).catch(() => ({}));
      if (affected.length) alike.replaceChildren(element("h3", {}, "These look like it"), ...affected.map((each) => affectedRow(each)));
    },
    async commit() {
      if (wholeClass?.checked) tellDone(`ignoring ${quoted(caption(info))}`, await post("ignore", { class_id: info.class_id }));
      else tellDone("ignoring things like this", await post("ignore_views", await views));
    },
  };
}
