// The questions about whole classes: rename, merge, ignore, restore and forget.

import { post } from "./api.js";
import { classCalled, fullCaption, isUnnamed, picturesOf } from "./catalogue.js";
import { Dialog } from "./dialogs.js";
import { gallery, thumbnails } from "./pictures.js";
import { perform, tell, tellDone } from "./toast.js";
import { count, element, hint, quoted } from "./ui.js";

function these(infos) {
  if (infos.length > 1) return count(infos.length, "class", "classes");
  return isUnnamed(infos[0]) ? `class #${infos[0].class_id}` : quoted(infos[0].name);
}

// A question may list hundreds of classes, so each fetches its pictures when it comes into sight.
const inSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inSight.unobserve(target);
    target.load();
  }
});

/** A class's name and pictures, for a question. `control` is a tick box or radio button for it. */
export function classRow(info, control) {
  const pictures = gallery([]), title = fullCaption(info);
  const facts = element("span", { className: "hint" }, info.known ? "known" : count(info.sightings, "sighting"));
  const row = element("div", { className: "class-row" }, element("label", {}, control, element("b", {}, element("bdi", {}, title)), facts), pictures);
  row.load = async () => {
    const urls = await picturesOf(info.class_id).catch(() => []);
    pictures.replaceWith(urls.length ? element("div", { className: "pictures" }, ...thumbnails(urls, title)) : hint("No pictures."));
  };
  inSight.observe(row);
  return row;
}

export function askToRename(info) {
  const input = element("input", { ariaLabel: "Name", autocomplete: "off", value: info.named ? info.name : info.suggested_name });
  const note = hint();
  const holder = () => {
    const other = classCalled(input.value);
    return other && !other.known && other.class_id !== info.class_id ? other : null;
  };
  const action = async () => {
    if (holder()) return askToMerge([holder(), info]);
    tellDone(`renamed to ${quoted(input.value.trim())}`, await post("rename", { class_id: info.class_id, name: input.value }));
  };
  const dialog = new Dialog({ title: `Rename ${these([info])}`, body: [classRow(info), input, note], verb: "Rename", action, focus: input });
  input.oninput = () => {
    dialog.confirm.textContent = holder() ? "Compare them" : "Rename";
    note.textContent = holder() ? "Another class has this name. If they are the same thing, you can merge them." : "";
  };
  input.oninput();
}

/** Gives a class its suggested name or, if another has that, asks whether to merge them. */
export function acceptSuggestion(info) {
  const name = info.suggested_name, holder = classCalled(name);
  if (holder) askToMerge([holder, info]);
  else perform(`Naming it ${quoted(name)}`, async () => tellDone(`renamed to ${quoted(name)}`, await post("rename", { class_id: info.class_id, name })));
}

/** `done` is called once the classes are merged, as it is in the questions below. */
export function askToMerge(infos, done) {
  const sorted = [...infos].sort((a, b) => isUnnamed(a) - isUnnamed(b));
  const radios = sorted.map((_, index) => element("input", { type: "radio", name: "into", checked: !index }));
  const action = async () => {
    const into = sorted[radios.findIndex((radio) => radio.checked)];
    const class_ids = infos.map((info) => info.class_id);
    tellDone(`merged into ${these([into])}`, await post("merge", { class_id: into.class_id, class_ids }));
    done?.();
  };
  const body = [hint("They become one class. Choose the one that stays."), ...sorted.map((info, index) => classRow(info, radios[index]))];
  new Dialog({ title: `Merge ${these(infos)}?`, body, verb: "Merge", doing: "Merging", action });
}

/** An action that posts once for each class. After a failure, it goes on where it stopped. */
function forEach(infos, name, message, done) {
  const left = [...infos];
  return async () => {
    let result;
    for (; left.length; left.shift()) result = await post(name, { class_id: left[0].class_id });
    tellDone(message, result);
    done?.();
  };
}

export function askToIgnore(infos, done) {
  const text = hint("Things like these are no longer reported, learned or mapped. You can restore them under Ignored.");
  const action = forEach(infos, "ignore", `ignoring ${these(infos)}`, done);
  new Dialog({ title: `Ignore ${these(infos)}?`, body: [text, ...infos.map((info) => classRow(info))], verb: "Ignore", action });
}

export function restore(info) {
  perform(`Restoring ${these([info])}`, async () => {
    await post("ignore", { class_id: info.class_id, on: false });
    tell(`${these([info])} is reported again`);
  });
}

export function askToForget(infos, done) {
  const warning = element("p", { className: "warning" }, "This erases the examples, pictures and mapped objects for good. It cannot be undone, and neither can anything that you did before it.");
  const advice = hint("The robot may learn the same thing again. To keep it from that, use Ignore instead.");
  const action = forEach(infos, "forget", `forgot ${these(infos)}`, done);
  const body = [warning, advice, ...infos.map((info) => classRow(info))];
  new Dialog({ title: `Forget ${these(infos)}?`, body, verb: "Forget for good", doing: "Erasing", action, danger: true });
}
