// Shows what teaching a name would do: what else would take it, and how it compares with its nearest class.

import { classes, fullCaption } from "./catalogue.js";
import { gallery } from "./pictures.js";
import { count, element, hint, sentence } from "./ui.js";

/** One class whose pictures would take the name. With `merged`, a set of ids, it may offer a merge. */
export function affectedRow({ class_id, name, taken, total, pictures, other_pictures, is_same }, merged) {
  const info = classes.get(class_id), title = class_id < 0 ? "Waiting for a class" : info ? fullCaption(info) : name;
  const head = element("div", {}, element("b", {}, element("bdi", {}, title)), element("span", { className: "hint" }, ` ${taken} of ${count(total, "view")}`));
  const row = element("div", { className: "class-row" }, head, pictures.length > 0 && gallery(pictures, title));
  if (merged && is_same && class_id >= 0 && !info?.known) {
    const tick = element("input", { type: "checkbox", value: class_id, checked: merged.has(class_id) });
    tick.onchange = () => (tick.checked ? merged.add(class_id) : merged.delete(class_id));
    if (other_pictures.length) row.append(hint("A merge would also include views such as these:"), gallery(other_pictures, title));
    row.append(element("label", {}, tick, "It is the same thing. Merge this class too"));
  }
  return row;
}

/** The elements that show a response of api/preview. */
export function previewElements({ affected, verdict, is_warning }, merged) {
  return [
    verdict && element("p", { className: is_warning ? "verdict warning" : "verdict" }, sentence(verdict)),
    affected.length ? element("h3", {}, "These would take the name too") : hint("Nothing else that is stored would take this name."),
    ...affected.map((each) => affectedRow(each, merged)),
  ].filter(Boolean);
}
