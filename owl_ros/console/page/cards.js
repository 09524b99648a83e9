// The list of classes: its search, filters and order, and the actions on the ticked cards.
//
// Cards never move while the operator may be aiming at one. Changes then wait behind a button.

import { agent } from "./api.js";
import { Card, hasBeenFound } from "./card.js";
import { caption, classes, isUnnamed, nameKey, overview } from "./catalogue.js";
import { askToForget, askToIgnore, askToMerge } from "./class_actions.js";
import { closeDialogs, hasDialog } from "./dialogs.js";
import { showTab } from "./tabs.js";
import { tellFailure } from "./toast.js";
import { exportClasses } from "./transfer.js";
import { $, canHover, isShown, quoted, update } from "./ui.js";

const PAGE = 48; // Cards that are made at a time

const area = $("#card-area"), search = $("#find-class");
const cards = new Map(); // Those that have been made, by class id
const nearScreen = new Set(); // Cards, of which only these are kept current
let order = []; // The ids of the classes in the list, of which the first `limit` have a card there
let limit = PAGE;

const GROUPS = {
  all: (info) => !info.ignored || search.value.trim(),
  learned: (info) => !info.known && !info.ignored,
  known: (info) => info.known,
  ignored: (info) => info.ignored,
};
const collator = new Intl.Collator(undefined, { numeric: true });
const byName = (a, b) => collator.compare(caption(a), caption(b));
const timesSeen = (info) => (info.known ? agent.seen[info.class_id]?.labels ?? 0 : info.sightings);
const age = (info) => Math.max(3, agent.seen[info.class_id]?.age ?? 1e9); // Those in view are equal.
const ORDERS = {
  newest: (a, b) => a.known - b.known || (a.known ? hasBeenFound(b) - hasBeenFound(a) || byName(a, b) : b.class_id - a.class_id),
  name: byName,
  most: (a, b) => timesSeen(b) - timesSeen(a) || hasBeenFound(b) - hasBeenFound(a),
  last: (a, b) => age(a) - age(b) || b.last_seen - a.last_seen || hasBeenFound(b) - hasBeenFound(a),
};

const group = () => $("#groups :checked").value;
const ticked = () => [...cards.values()].filter((card) => card.tick.checked && card.info).map((card) => card.info);

/** The ids of the classes that pass the search and the filters, in the chosen order. */
function wanted() {
  const text = nameKey(search.value), words = text.split(" "), onlyUnnamed = $("#unnamed").checked;
  const fits = (info) => words.every((word) => `${info.key} ${nameKey(caption(info))} #${info.class_id}`.includes(word));
  const isExact = (info) => info.key === text || String(info.class_id) === text.replace("#", "");
  const inGroup = GROUPS[group()], compare = ORDERS[$("#sort").value];
  return [...classes.values()]
    .filter((info) => inGroup(info) && (!onlyUnnamed || isUnnamed(info)) && (!text || fits(info)))
    .sort((a, b) => (text && isExact(b) - isExact(a)) || compare(a, b))
    .map((info) => info.class_id);
}

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) nearScreen.delete(target.card);
    else if (!target.card) showMore();
    else {
      nearScreen.add(target.card);
      target.card.refresh();
    }
  }
}, { root: area, rootMargin: "400px" });
observer.observe($("#more-cards"));

/** A class's card, made if need be, and current. Only here does a card change its size. */
function cardOf(classId) {
  if (!cards.has(classId)) {
    cards.set(classId, new Card(classId));
    observer.observe(cards.get(classId).element);
  }
  const card = cards.get(classId);
  card.element.classList.toggle("compact", Boolean(card.info) && !hasBeenFound(card.info));
  card.refresh();
  return card;
}

function showMore() {
  $("#cards").append(...order.slice(limit, (limit += PAGE)).filter((id) => classes.has(id)).map((id) => cardOf(id).element));
  $("#more-cards").hidden = order.length <= limit;
}

function emptyText() {
  if (search.value.trim()) return `No class here matches ${quoted(search.value.trim())}.`;
  if ($("#unnamed").checked) return "No class here is unnamed.";
  if (group() === "ignored") return "Nothing is ignored.";
  return group() === "known" ? "There are no known classes." : "Nothing has been learned yet. Show the camera something new, or teach it.";
}

/** Brings the list in line with the classes, which may move any card. */
function arrange() {
  order = wanted();
  const elements = order.slice(0, limit).map((id) => cardOf(id).element), old = $("#cards").children;
  if (elements.length !== old.length || elements.some((each, i) => each !== old[i])) $("#cards").replaceChildren(...elements);
  for (const card of cards.values()) {
    if (card.info) continue;
    observer.unobserve(card.element);
    nearScreen.delete(card);
    cards.delete(card.classId);
  }
  update($("#more-cards"), { hidden: order.length <= limit });
  update($("#no-cards"), { hidden: order.length > 0 || !classes.size, textContent: emptyText() });
  update($("#update"), { textContent: "" });
}

function restart() {
  limit = PAGE;
  area.scrollTop = 0;
  arrange();
}

/** Whether the operator may be aiming at a card. Without a pointer that hovers, there is no telling. */
const isHeld = () =>
  order.length > 0 && (!canHover() || area.scrollTop > 0 || hasDialog() || area.matches(":hover, :has(:focus-visible, .card:focus)") || ticked().length > 0);

/** Keeps the cards near the screen current, and the list too unless it is held. */
export function refreshCards() {
  if (!isShown(area)) return;
  if (isHeld()) {
    const listed = new Set(order), now = wanted(), added = now.filter((id) => !listed.has(id)).length;
    update($("#update"), { textContent: added ? `Show ${added} new` : now.length < order.length ? "Tidy up" : "" });
    for (const card of nearScreen) card.refresh();
  } else arrange();
  showTicked();
}

/** Fetches the pictures that the cards near the screen lack, first for those that have none. */
export async function loadPictures() {
  const edits = [classes.size, ...overview.undo].join(), isDue = (card) => nearScreen.has(card) && card.needsPictures(edits);
  const due = [...$("#cards").children].map(({ card }) => card).filter(isDue);
  due.sort((a, b) => b.hasNoPicturesYet - a.hasNoPicturesYet);
  const work = async () => {
    for (let card; (card = due.shift()); ) if (isDue(card)) await card.loadPictures(edits);
  };
  await Promise.all([work(), work()]);
}

/** Shows a class's card, and gives it the focus. The search and filters are cleared if they hide it. */
function showCard(classId) {
  if (!classes.has(classId)) return tellFailure("that class is not in the list");
  closeDialogs();
  if (!wanted().includes(classId)) {
    search.value = "";
    $("#unnamed").checked = false;
    $(`#groups [value=${classes.get(classId).ignored ? "ignored" : "all"}]`).checked = true;
  }
  showTab("classes");
  limit = Math.max(limit, wanted().indexOf(classId) + PAGE);
  arrange();
  const { element } = cards.get(classId);
  element.scrollIntoView({ block: "center" });
  element.focus({ preventScroll: true });
}

function showTicked() {
  const { length } = ticked();
  update($("#for-all"), { hidden: length > 0 });
  update($("#for-ticked"), { hidden: !length });
  update($("#untick"), { textContent: `Untick ${length}` });
  update($("#merge"), { disabled: length < 2 });
  update($("#ignore-ticked"), { disabled: ticked().every((info) => info.ignored) });
}

function untick() {
  for (const card of cards.values()) card.tick.checked = false;
  showTicked();
}

addEventListener("classes", () => {
  const all = [...classes.values()];
  for (const input of $("#groups").querySelectorAll("input")) {
    input.nextElementSibling.textContent = all.filter(input.value === "all" ? (info) => !info.ignored : GROUPS[input.value]).length;
  }
  $("#export-all").disabled = all.every((info) => info.known);
  for (const card of cards.values()) if (!card.info) card.refresh(); // Its pictures may have been erased.
  refreshCards();
});
addEventListener("memory", restart);
addEventListener("tab", () => area.scrollTop || arrange());
addEventListener("show-class", ({ detail }) => showCard(detail));

search.oninput = () => {
  if (search.value.trim()) {
    $("#groups [value=all]").checked = true;
    $("#unnamed").checked = false;
    showTab("classes");
  }
  restart();
};
search.onkeydown = ({ key }) => key === "Enter" && order.length > 0 && showCard(order[0]);
$("#filters").onchange = $("#update").onclick = restart;
$("#more-cards").onclick = showMore;
$("#cards").onchange = showTicked;
$("#untick").onclick = untick;
$("#merge").onclick = () => askToMerge(ticked(), untick);
$("#ignore-ticked").onclick = () => askToIgnore(ticked().filter((info) => !info.ignored), untick);
$("#forget-ticked").onclick = () => askToForget(ticked(), untick);
$("#export").onclick = () => exportClasses(ticked(), untick);
