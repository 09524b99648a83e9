// Shows the labels in view, and teaches a class from the view or from photos.

import { agent, post } from "./api.js";
import { learnedAs } from "./classes.js";
import { $, ask, element, fill, tell } from "./ui.js";

let shown = { labels: [] }; // The camera whose labels are on the page
const source = () => ({ robot: shown.robot ?? "", camera: shown.topic ?? "" });
const hasObjects = () => agent.mode === "objects";

function caption({ kind, name, suggested_name, score, track_id }) {
  const guess = suggested_name && !learnedAs(name)?.named ? ` (${suggested_name}?)` : "";
  const facts = hasObjects() ? "" : ` · ${kind} · ${score.toFixed(2)} · track ${track_id}`;
  const span = element("span", { className: kind }, element("bdi", {}, name + guess), facts);
  span.dataset.track = track_id;
  return span;
}

/** A label's clickable SVG rectangle, in the image's pixels. */
function outline({ box: [x, y, width, height], track_id }) {
  const rect = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  Object.entries({ x, y, width, height, "data-track": track_id }).forEach((pair) => rect.setAttribute(...pair));
  return rect;
}

export function showLabels(camera) {
  shown = camera ?? shown;
  const labels = [...shown.labels].sort((a, b) => a.track_id - b.track_id);
  fill($("#in-view"), labels.map(caption));
  $("#in-view").classList.toggle("objects", hasObjects());
  $("#teach-view").hidden = $("#teach-track").hidden = hasObjects();
  $("#pick").hidden = !hasObjects();
  if (!hasObjects() || !shown.size) return;
  const area = ({ box }) => box[2] * box[3]; // Small boxes are drawn last, so that they can be clicked.
  $("#boxes").setAttribute("viewBox", `0 0 ${shown.size.join(" ")}`);
  fill($("#boxes"), labels.sort((a, b) => area(b) - area(a)).map(outline));
}

/** Teaches a new class or, after asking, adds to the one that already has this name. */
async function teach(name, fields, photos) {
  const add = Boolean(learnedAs(name));
  if (add && !(await ask(`There is a class called ${name}. Add these examples to it?`, "Add"))) return;
  if (await post("teach", { name, add, ...fields }, photos)) $("#teach-name").value = "";
}

// The boxes are replaced with each frame, so one rarely lasts for a whole click.
// The label is therefore picked on pointerdown, and taught on pointerup.
$("#boxes").onpointerdown = $("#in-view").onpointerdown = ({ target, button }) => {
  const label = shown.labels.find(({ track_id }) => track_id === Number(target.closest("[data-track]")?.dataset.track));
  if (!label || button || !hasObjects()) return;
  const fields = { ...source(), track_id: label.track_id };
  window.onpointerup = async () => {
    window.onpointerup = null;
    const text = $("#teach-name").value || label.suggested_name;
    const name = await ask("Teach this object as:", "Teach", { text });
    if (name !== null) teach(name, fields);
  };
};
window.onpointercancel = () => (window.onpointerup = null); // It was a swipe.

$("#teach").onsubmit = (event) => {
  event.preventDefault();
  if (hasObjects()) tell("now click its box");
  else teach($("#teach-name").value, source());
};
$("#teach-track").onclick = () => {
  const [label] = shown.labels;
  if (label) teach($("#teach-name").value, { ...source(), track_id: label.track_id });
  else tell("nothing is in view", true);
};
$("#teach-photos").onclick = () => ($("#teach-name").value.trim() ? $("#photos").click() : tell("give the name first", true));
$("#photos").onchange = async ({ target }) => {
  if (target.files.length) await teach($("#teach-name").value, {}, target.files);
  target.value = "";
};
