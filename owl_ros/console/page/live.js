// The live view: its frames, the filter by kind, the labels in view, and picking a box.

import { agent, get } from "./api.js";
import { drawBoxes, labelsAround, labelsAt, markBoxes } from "./boxes.js";
import { caption, goToCard } from "./catalogue.js";
import { camera, conditions, isStale } from "./status.js";
import { offerTab } from "./tabs.js";
import { teachLabel } from "./teach_dialog.js";
import { tellFailure } from "./toast.js";
import { $, canHover, element, fill, isShown, update } from "./ui.js";

const CHIP_PERIOD = 1000; // Milliseconds between changes of the labels beneath the view

const stage = $("#stage"), chips = $("#in-view");
let view = { key: "", labels: [], size: [4, 3] }; // A response of api/view, with its `camera`, `image` and `time`
let isHeld = false; // Whether the operator has stopped the view on one frame
let pointer = null; // Where a mouse is on the stage, as [x, y]
let focused = 0; // The track that the keyboard is on
let pressed = null; // The view and the labels that were under the pointer when it went down
let chipsAt = 0; // When the labels beneath the view were last changed or touched

const hasObjects = () => agent.mode === "objects";
const visible = () => view.labels.filter(({ kind }) => !hasObjects() || $(`#kinds [value=${kind}]`).checked);
const chipValue = ({ class_id, track_id }) => (class_id < 0 ? `track ${track_id}` : `class ${class_id}`);

/** Fetches and shows the next frame, if there is one. */
export async function loadFrame() {
  if (!camera() || !agent.has_camera || (view.key && !isShown(stage))) return;
  const { topic } = camera();
  const next = await get(`view?${new URLSearchParams({ camera: topic, shown: view.key })}`, true);
  if (!next) return;
  if (isHeld) return relabel(next);
  if (!next.picture && view.image && view.camera === topic) { // An old frame, dimmed, is better than none.
    view.key = next.key;
    return;
  }
  const time = performance.now() - 1000 * next.age;
  const image = next.picture ? element("img", { id: "view", src: next.picture, alt: "", draggable: false }) : null;
  await image?.decode().catch(() => {}); // Or the boxes would be drawn before their frame.
  if (isHeld) return;
  view = { ...next, camera: topic, image, time };
  $("#view").replaceWith(image ?? element("img", { id: "view", hidden: true }));
  $("#screen").style.setProperty("--aspect", view.size[0] / view.size[1]);
  draw();
}

/** Gives the boxes of a held frame the names that their tracks have in a later one. */
function relabel({ key, labels }) {
  const now = new Map(labels.map((label) => [label.track_id, label]));
  view = { ...view, key, labels: view.labels.map((old) => ({ ...old, ...now.get(old.track_id), box: old.box, outline: old.outline })) };
  draw();
}

function draw() {
  drawBoxes(hasObjects() ? visible() : [], view.size);
  mark();
  if (view.labels.some(({ outline }) => outline.length)) $("#show-masks").hidden = false;
  for (const input of $("#kinds").querySelectorAll("input")) {
    update(input.nextElementSibling, { textContent: String(view.labels.filter(({ kind }) => kind === input.value).length) });
  }
}

/** Highlights the box that a click or Enter would open, or those of the label under the pointer. */
function mark() {
  const chip = canHover() && $("button:hover", chips);
  if (chip) markBoxes(visible().filter((label) => chipValue(label) === chip.value));
  else if (pointer) markBoxes(labelsAt(...pointer).slice(0, 1));
  else markBoxes(document.activeElement === stage ? visible().filter(({ track_id }) => track_id === focused) : []);
}

/** Lists the labels in view, one for each class. They hold still under a pointer or the focus. */
function showChips() {
  const isAimedAt = (canHover() && chips.matches(":hover")) || chips.matches(":has(:focus-visible)");
  if (performance.now() < chipsAt + CHIP_PERIOD || (isAimedAt && chips.firstChild)) return;
  chipsAt = performance.now();
  const groups = new Map(), rank = ({ kind }) => ["known", "discovered", "unknown"].indexOf(kind);
  for (const label of visible().sort((a, b) => rank(a) - rank(b) || caption(a).localeCompare(caption(b)) || a.track_id - b.track_id)) {
    groups.set(chipValue(label), [...(groups.get(chipValue(label)) ?? []), label]);
  }
  const chip = ([value, [label, ...others]]) => {
    const note = hasObjects() ? others.length > 0 && ` ×${others.length + 1}` : ` score ${label.score.toFixed(2)}`;
    return element("button", { className: `chip ${label.kind}`, value }, element("bdi", {}, caption(label)), note && element("span", {}, note));
  };
  fill(chips, [...groups].map(chip));
}

/** Why the frame on the page is not the camera's current one, or "". */
function staleness() {
  const cause = conditions().find(({ dims }) => dims);
  if (cause) return cause.title;
  return !isHeld && (!view.image || isStale((performance.now() - view.time) / 1000)) ? "Waiting for a picture" : "";
}

/** Updates all of the pane that depends on the agent's status or on the time. */
export function showLive() {
  if (camera()) offerTab("live", agent.has_camera && (!agent.replay_ended || Boolean(view.image)));
  fill($("#camera"), agent.cameras.map(({ topic }) => new Option(topic)));
  update($("#camera"), { hidden: agent.cameras.length < 2 });
  const why = staleness(), isFrames = agent.mode === "frames";
  $("#screen").classList.toggle("stale", Boolean(why));
  update($("#view-note"), { hidden: !why && !isHeld, textContent: why || "Held" });
  $("#live").classList.toggle("frames", isFrames);
  update($("#kinds"), { hidden: isFrames });
  update($("#hold"), { hidden: !hasObjects(), textContent: isHeld ? "Back to live" : "Hold the frame", className: isHeld ? "primary" : "" });
  for (const each of [$("#teach-view"), $("#teach-track")]) update(each, { hidden: !isFrames });
  const pick = canHover() ? "Click a box, or use the arrow keys and Enter, to teach or correct it. A label below goes to its card." : "Tap a box to teach or correct it, or a label to see its card.";
  update($("#live-hint"), { textContent: isFrames ? "A view is this frame. A track is every side seen since the thing came into sight." : pick });
  showChips();
}

function teachWholeFrame(onlyThisFrame) {
  const why = staleness();
  if (why || !view.labels.length) tellFailure(`there is no current view to teach${why && `: ${why.toLowerCase()}`}`);
  else teachLabel(view, view.labels[0], { onlyThisFrame });
}

function place({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

// Boxes move between a press and its release, so the press picks.
stage.onpointerdown = (event) => (pressed = { view, labels: labelsAt(...place(event)) });
stage.onclick = () => {
  const [label, ...others] = pressed?.labels ?? [];
  if (label) teachLabel(pressed.view, label, { others });
  pressed = null;
};
stage.onpointermove = stage.onpointerleave = (event) => {
  pointer = event.type === "pointermove" && event.pointerType === "mouse" ? place(event) : null;
  mark();
};
stage.onkeydown = (event) => {
  const labels = hasObjects() ? visible().sort((a, b) => a.box[0] - b.box[0] || a.track_id - b.track_id) : [];
  const index = labels.findIndex(({ track_id }) => track_id === focused);
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (step && labels.length) {
    focused = labels.at(index < 0 ? Math.min(0, step) : (index + step) % labels.length).track_id;
    pointer = null;
    mark();
  } else if (["Enter", " "].includes(event.key) && index >= 0) teachLabel(view, labels[index], { others: labelsAround(labels[index]) });
  else return;
  event.preventDefault();
};
stage.onfocus = stage.onblur = chips.onpointerover = chips.onpointerleave = mark;

chips.onpointerdown = () => (chipsAt = performance.now());
chips.onclick = ({ target }) => {
  const value = target.closest("button")?.value, label = view.labels.find((each) => chipValue(each) === value);
  if (value?.startsWith("class")) goToCard(Number(value.split(" ")[1]));
  else if (label) teachLabel(view, label); // An unknown thing has no card.
  else if (value) tellFailure("that is no longer in view");
};

$("#kinds").onchange = () => {
  chipsAt = 0;
  draw();
};
$("#camera").onchange = () => (isHeld = false);
$("#hold").onclick = () => {
  isHeld = !isHeld;
  view.key = "";
  showLive();
};
$("#teach-view").onclick = () => teachWholeFrame(true);
$("#teach-track").onclick = () => teachWholeFrame(false);
new ResizeObserver(draw).observe(stage);
