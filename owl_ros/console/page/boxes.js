// Draws the labels' boxes, captions and masks over the live view, and finds those at a point.

import { caption } from "./catalogue.js";
import { $, element, update } from "./ui.js";

const CAPTION = { height: 17, padding: 8, maxWidth: 160 }; // Pixels, as in live.css
const BORDER = 2; // Pixels
const SMALL = 60; // Pixels. A caption avoids a box whose sides are shorter, which it would hide.
const REACH = 10; // Pixels beside a box, within which a press that hits none picks it

const stage = $("#stage"), ruler = element("canvas").getContext("2d");
ruler.font = "12px system-ui, sans-serif";
let drawn = []; // Each label with its `box` and `tag`, the caption's place, in the stage's pixels. Smallest first.

const shared = (start, length, otherStart, otherLength) => start + 0.1 < otherStart + otherLength && otherStart + 0.1 < start + length;
const overlap = (a, b) => shared(a.x, a.w, b.x, b.w) && shared(a.y, a.h, b.y, b.h); // Touching is not overlapping.
const holds = (box, x, y, reach = 0) => overlap(box, { x: x - reach, y: y - reach, w: 2 * reach, h: 2 * reach });

/** A place on a box's edge for its caption that covers none of `taken`, or else one marked `crowded`. */
function placeCaption(text, box, taken, small, { clientWidth, clientHeight }) {
  const w = Math.min(CAPTION.maxWidth, ruler.measureText(text).width + CAPTION.padding), h = CAPTION.height;
  const places = [box.y - h, box.y, box.y + box.h, box.y + box.h - h]
    .filter((y) => y >= 0 && y + h <= clientHeight)
    .map((y) => ({ x: Math.max(0, Math.min(box.x, clientWidth - w)), y, w, h }));
  const free = (others) => places.find((place) => !others.some((other) => overlap(place, other)));
  return free([...taken, ...small]) ?? free(taken) ?? { ...(places[0] ?? box), crowded: true };
}

function maskOf({ kind, outline }) {
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("class", kind);
  path.setAttribute("d", outline.map((polygon) => `M${polygon.join(" ")}z`).join(""));
  return path;
}

/** Draws these labels of a frame of this size. A track keeps its element. */
export function drawBoxes(labels, size) {
  const room = { clientWidth: stage.clientWidth, clientHeight: stage.clientHeight }, scale = room.clientWidth / size[0];
  const area = ({ box }) => box[2] * box[3], taken = [];
  drawn = [...labels].sort((a, b) => area(a) - area(b)).map((label) => {
    const [x, y, w, h] = label.box.map((pixels) => pixels * scale);
    return { label, box: { x, y, w, h } };
  });
  const small = drawn.map(({ box }) => box).filter(({ w, h }) => Math.max(w, h) < SMALL);
  for (const each of drawn) {
    each.tag = placeCaption(caption(each.label), each.box, taken, small, room);
    if (!each.tag.crowded) taken.push(each.tag);
  }
  const unused = new Set($("#boxes").children);
  for (const { label, box, tag } of drawn) {
    const id = `track-${label.track_id}`;
    const outline = document.getElementById(id) ?? $("#boxes").appendChild(element("div", { id, role: "option" }, element("bdi")));
    unused.delete(outline);
    update(outline, { className: `box ${label.kind}${tag.crowded ? " crowded" : ""}`, ariaLabel: caption(label) });
    update(outline.firstChild, { textContent: caption(label) });
    Object.assign(outline.style, { left: `${box.x}px`, top: `${box.y}px`, width: `${box.w}px`, height: `${box.h}px` });
    Object.assign(outline.firstChild.style, { left: `${tag.x - box.x - BORDER}px`, top: `${tag.y - box.y - BORDER}px` });
  }
  for (const outline of unused) outline.remove();
  $("#masks").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  $("#masks").replaceChildren(...labels.filter(({ outline }) => outline.length).map(maskOf));
}

/** Highlights the boxes of these labels, and no others. */
export function markBoxes(labels) {
  const ids = labels.map(({ track_id }) => `track-${track_id}`);
  for (const outline of $("#boxes").children) outline.classList.toggle("marked", ids.includes(outline.id));
  stage.setAttribute("aria-activedescendant", ids[0] ?? "");
}

/** The labels at a pixel of the stage: one whose caption is there, then the boxes, smallest first. */
export function labelsAt(x, y) {
  const byCaption = drawn.filter(({ tag }) => !tag.crowded && holds(tag, x, y));
  const [inside, near] = [0, REACH].map((reach) => drawn.filter(({ box }) => holds(box, x, y, reach)));
  return [...new Set([...byCaption, ...inside, ...near])].map(({ label }) => label);
}

/** The other labels whose boxes hold the middle of this one's. */
export function labelsAround(label) {
  const { x, y, w, h } = drawn.find((each) => each.label === label).box;
  return drawn.filter((each) => each.label !== label && holds(each.box, x + w / 2, y + h / 2)).map((each) => each.label);
}
