// The list of classes, and the actions on them: rename, merge, forget, export and import.

import { agent, get, post } from "./api.js";
import { $, ago, ask, element, fill, images } from "./ui.js";

const cards = new Map(); // A discovered class's element, by class id. Each has its class as `info`.
let listing = []; // The latest response of api/classes

/** The discovered class with this name, ignoring case, or undefined. */
export const learnedAs = (name) =>
  listing.find((info) => !info.known && info.name.toLowerCase() === name.trim().normalize().toLowerCase());

const ticked = () => [...cards.values()].filter((card) => $("input", card).checked).map((card) => card.info);

// A robot may have a thousand classes, so pictures are fetched only for those near the screen.
const onScreen = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) target.onScreen = isIntersecting;
}, { rootMargin: "1500px" });

function makeCard(class_id) {
  const card = $("#card").content.firstElementChild.cloneNode(true);
  card.dataset.id = class_id;
  $(".rename", card).onclick = async () => {
    const { name, named, suggested_name } = card.info;
    const answer = await ask(`A name for ${name}:`, "Rename", { text: named ? name : suggested_name });
    if (answer !== null) post("rename", { class_id, name: answer });
  };
  $(".accept", card).onclick = async () => {
    const name = card.info.suggested_name, holder = learnedAs(name);
    if (!holder) post("rename", { class_id, name });
    else if (await ask(`Merge ${card.info.name} into ${holder.name}? It cannot be undone.`, "Merge")) {
      post("merge", { class_id: holder.class_id, class_ids: [class_id] });
    }
  };
  $(".forget", card).onclick = async () => {
    const question = `Forget ${card.info.name}? Its examples and pictures are erased for good.`;
    if (await ask(question, "Forget")) post("forget", { class_id });
  };
  onScreen.observe(card);
  $("#classes").prepend(card);
  cards.set(class_id, card);
  return card;
}

/** Fetches the classes and updates their cards. With `anotherMemory`, no old card is reused. */
export async function loadClasses(anotherMemory) {
  listing = await get("classes");
  const learned = new Map(listing.filter((info) => !info.known).map((info) => [info.class_id, info]));
  for (const [class_id, card] of cards) {
    if (anotherMemory || !learned.has(class_id)) {
      onScreen.unobserve(card);
      card.remove();
      cards.delete(class_id);
    }
  }
  for (const info of learned.values()) {
    const card = cards.get(info.class_id) ?? makeCard(info.class_id);
    card.info = info;
    card.classList.toggle("named", info.named);
    $(".name", card).textContent = info.name;
    const verb = learnedAs(info.suggested_name) ? "Merge into" : "Call it";
    const offer = { hidden: info.named || !info.suggested_name, textContent: `${verb} “${info.suggested_name}”` };
    Object.assign($(".accept", card), offer);
  }
  $("#class-count").textContent = learned.size || "";
  $("#no-classes").hidden = learned.size > 0;
  $("#known summary").textContent = `${listing.length - learned.size} known classes`;
}

/** Fetches thumbnails for the cards near the screen whose count of sightings has changed. */
export async function loadPictures() {
  for (const [class_id, card] of cards) {
    if (card.onScreen && card.pictured !== card.info.sightings) {
      const { sightings } = card.info;
      fill($(".pictures", card), images((await get(`pictures/${class_id}`)).pictures));
      card.pictured = sightings;
    }
  }
}

function lastSeen({ class_id, last_seen }) {
  if (agent.seen[class_id]) return ago(agent.seen[class_id].seconds_ago);
  if (last_seen > 1e9) return new Date(1000 * last_seen).toLocaleString();
  return last_seen ? `at stamp ${last_seen.toFixed(1)}` : ""; // A recording's own clock
}

/** Updates how often and when each class was seen, on the cards and in the known classes' table. */
export function showSightings() {
  for (const [class_id, card] of cards) {
    const seen = lastSeen(card.info), count = card.info.sightings;
    const facts = [class_id, `${count.toLocaleString()} sighting${count === 1 ? "" : "s"}`, seen];
    $(".hint", card).textContent = facts.filter(Boolean).join(" · ");
    card.classList.toggle("in-view", agent.seen[class_id]?.seconds_ago < 0.7);
  }
  showChoices();
  if (!$("#known").open) return;
  const count = (info) => agent.seen[info.class_id]?.count ?? 0;
  const rows = listing.filter((info) => info.known).sort((a, b) => !count(a) - !count(b));
  const cells = (info) => [info.class_id, info.name, count(info), lastSeen(info)];
  fill($("#known tbody"), rows.map((info) => element("tr", {}, ...cells(info).map((c) => element("td", {}, c)))));
}

/** Updates the merge and export buttons for the ticked cards. */
function showChoices() {
  const { length } = ticked();
  $("#merge").disabled = length < 2;
  $("#export").disabled = !cards.size;
  $("#export").textContent = length ? `Export ${length}` : "Export all";
}

$("#classes").onchange = showChoices;

$("#merge").onclick = async () => {
  const chosen = ticked().sort((a, b) => b.named - a.named);
  const options = chosen.map((info) => new Option(info.name, info.class_id));
  const into = await ask(`Merge ${chosen.length} classes into this one. It cannot be undone.`, "Merge", { options });
  if (into && (await post("merge", { class_id: into, class_ids: chosen.map((info) => info.class_id) }))) {
    $("input", cards.get(Number(into))).checked = false;
  }
};

$("#export").onclick = async () => {
  const response = await post("export", { class_ids: ticked().map((info) => info.class_id) });
  if (!response) return;
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: "owl-classes.json" }).click();
  URL.revokeObjectURL(href);
};

$("#import").onclick = () => $("#classes-file").click();
$("#classes-file").onchange = async ({ target }) => {
  await post("import", {}, target.files);
  target.value = "";
};
