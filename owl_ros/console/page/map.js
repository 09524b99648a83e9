// The object map's pane: the search, the picked object, the latest events, and clearing.

import { agent, get, post } from "./api.js";
import { caption, classes, goToCard } from "./catalogue.js";
import { Dialog } from "./dialogs.js";
import { thumbnails } from "./pictures.js";
import { offerTab } from "./tabs.js";
import { tell } from "./toast.js";
import { fit, listeners, reveal, show } from "./top_view.js";
import { $, button, clock, count, element, fill, hint, when } from "./ui.js";

const MAX_LISTED = 500; // Options in the list of objects
const PAUSE = 0.5; // Milliseconds for each object between two fetches, which cost the robot a tenth of that
const MIN_SCORE = 0.05; // A match below it is not worth a look.

let objects = new Map(); // Those of the latest response of api/objects, by id
let present = new Map(); // Their counts, by class id
let loaded = { listing: 0, key: "", time: 0 }; // Which list that was, of which map, and when
let matches = []; // The latest response of api/find
let searches = 0; // Counts them, so that a late response is dropped
let picked = 0; // An object's id, or 0
let listTimer; // Refills the list of objects

/** How many objects of a class are in the map, and not gone. */
export const mappedCount = (classId) => present.get(classId) ?? 0;

/** Shows the latest events, and fetches the objects if their list has changed. */
export async function showMap() {
  const line = (event) => {
    const text = [element("bdi", {}, caption(event)), ` #${event.object_id} ${event.change}`];
    return element("li", {}, element("button", { className: "link", value: event.object_id }, clock(event.time), ...text));
  };
  fill($("#object-events"), agent.object_events.map(line));

  const listing = agent.object_listing ?? 0;
  if (listing === loaded.listing || performance.now() < loaded.time + PAUSE * objects.size) return;
  const { state_uuid, frame, map_id, objects: list } = await get("objects", true);
  const key = JSON.stringify([state_uuid, frame, map_id]);
  objects = new Map(list.map((object) => [object.object_id, { ...object, caption: caption(object) }]));
  present = new Map();
  for (const { class_id, gone } of list) if (!gone) present.set(class_id, mappedCount(class_id) + 1);
  if (key !== loaded.key || !list.length) {
    picked = 0;
    showSearch("", []);
    fit();
  }
  loaded = { listing, key, time: performance.now() };
  const gone = list.filter((object) => object.gone).length;
  const facts = [count(list.length - gone, "object"), gone && `${gone.toLocaleString()} gone`, `frame ${frame}`, map_id];
  $("#map-facts").textContent = facts.filter(Boolean).join(" · ");
  offerTab("map", Boolean(frame));
  showObjects();
  await pick(picked);
}

function showObjects() {
  const withGone = $("#show-gone").checked;
  show({ objects: [...objects.values()].filter(({ gone }) => withGone || !gone) });
}

/** Lists the objects on the canvas, for the keyboard. */
function showList(drawn) {
  const listed = drawn.slice(0, MAX_LISTED);
  if (picked && !listed.some(({ object_id }) => object_id === picked)) listed.push(objects.get(picked));
  listed.sort((a, b) => a.caption.localeCompare(b.caption) || a.object_id - b.object_id);
  const option = ({ caption, object_id, gone, in_view }) =>
    new Option(`${caption} #${object_id}${gone ? " (gone)" : in_view ? " (in view)" : ""}`, object_id);
  const first = drawn.length > MAX_LISTED ? `Pick one of the ${MAX_LISTED} largest, or zoom in` : "Pick an object";
  fill($("#object-list"), [new Option(first, 0), ...listed.map(option)]);
  $("#object-list").value = picked;
}

function details(info) {
  const metres = (values, separator) => `${values.map((value) => value.toFixed(2)).join(separator)} m`;
  const state = info.status === "gone" ? "gone" : objects.get(info.object_id)?.in_view ? "in view" : "present";
  const facts = Object.entries({
    Name: info.name,
    Suggested: info.suggested_name,
    Object: `#${info.object_id}, ${state}`,
    Position: metres(info.position, ", "),
    Size: metres(info.extent, " × "),
    Confidence: info.confidence.toFixed(2),
    "First seen": when(info.first_seen),
    "Last seen": when(info.last_seen),
  }).filter(([, value]) => value);
  const rows = facts.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, element("bdi", {}, value))]);
  const toCard = classes.has(info.class_id) && button("Go to its card", () => goToCard(info.class_id));
  if (toCard) toCard.value = info.class_id; // So that `fill` sees another class
  return [element("div", {}, ...thumbnails([info.picture], caption(info)), toCard), element("dl", {}, ...rows)];
}

/** Marks an object and shows its details. An id that the map lacks picks nothing. */
async function pick(objectId) {
  const wanted = (picked = objects.has(objectId) ? objectId : 0);
  show({ picked });
  showMatches();
  const failure = ({ message }) => [hint(`No details: ${message}`)];
  const children = wanted ? await get(`objects/${wanted}`).then(details, failure) : [];
  if (wanted === picked) fill($("#picked"), children);
}

function pickAndReveal(objectId) {
  if (objects.has(objectId)) reveal(objects.get(objectId));
  pick(objectId);
}

/** Shows the matches that are still on the map, under their current names. */
function showMatches() {
  const current = matches.filter(({ object_id }) => objects.has(object_id));
  const card = (match, index) => {
    const { caption, gone, object_id } = objects.get(match.object_id);
    const score = element("span", { className: "hint" }, `${gone ? "gone · " : ""}${match.score.toFixed(2)}`);
    const parts = [element("b", {}, index + 1), match.picture && element("img", { src: match.picture, alt: "" }), element("bdi", {}, caption), score];
    return element("li", {}, element("button", { value: object_id, className: match.weak ? "weak" : "" }, ...parts));
  };
  const cards = current.map(card), buttons = () => $("#matches").querySelectorAll("button");
  for (const button of buttons()) button.ariaPressed = null; // So that `fill` keeps the focused one
  fill($("#matches"), cards);
  for (const button of buttons()) button.ariaPressed = Number(button.value) === picked;
  show({ matches: current });
}

function showSearch(textContent, found, failed = false) {
  searches += 1;
  matches = found;
  Object.assign($("#search-result"), { textContent, className: failed ? "failed" : "hint" });
  showMatches();
}

async function search() {
  const text = $("#search input").value.trim();
  showSearch(text && "Searching…", []);
  if (!text) return;
  const turn = searches, query = new URLSearchParams({ text, ...($("#show-gone").checked && { gone: "" }) });
  try {
    const found = await get(`find?${query}`), good = found.filter(({ weak }) => !weak);
    if (turn !== searches) return;
    const nearest = found.filter(({ score }) => score >= MIN_SCORE);
    if (good.length) showSearch(`Best matches for “${text}”, scored from 0 to 1:`, nearest);
    else showSearch(`Nothing matches “${text}” well.${nearest.length ? " These come nearest:" : ""}`, nearest);
    pickAndReveal(good[0]?.object_id);
  } catch (error) {
    if (turn === searches) showSearch(`The search failed: ${error.message}`, [], true);
  }
}

listeners.pick = pick;
listeners.drawn = (drawn) => {
  clearTimeout(listTimer);
  listTimer = setTimeout(() => showList(drawn), 100); // Not during a drag
};

$("#object-list").onchange = ({ target }) => pick(Number(target.value));
$("#matches").onclick = $("#object-events").onclick = ({ target }) => {
  const button = target.closest("button");
  if (button) pickAndReveal(Number(button.value));
};
$("#show-gone").onchange = () => {
  showObjects();
  if (matches.length) search();
};
$("#search").onsubmit = (event) => {
  event.preventDefault();
  search();
};
$("#search input").oninput = ({ target }) => target.value || search();
$("#clear-map").onclick = () => {
  const warning = element("p", { className: "warning" }, "Every object and its picture is erased for good, in earlier maps too. The classes stay.");
  const action = async () => tell((await post("clear_objects")).message);
  new Dialog({ title: "Clear the map?", body: [warning], verb: "Clear", doing: "Erasing", action, danger: true });
};
