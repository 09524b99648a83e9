// Draws the object map from above on a canvas, and lets the operator zoom, pan and point.
// The map has x to the right and y up, in metres. Boxes on the canvas are in CSS pixels.

import { $ } from "./ui.js";

const LARGE = 0.6; // Metres. An object with a longer side, such as a table, is only outlined.
const MIN_SIDE = 5; // Pixels, of a footprint
const MARGIN = 36; // Pixels around the fitted objects
const REACH = 14; // Pixels within which a click picks an object
const CELL = 4; // Pixels, of the grid that keeps captions apart
const MAX_CAPTIONS = 300; // Tried in one drawing

const canvas = $("#top-view canvas"), pen = canvas.getContext("2d");
const view = { x: 0, y: 0, scale: 100, fitted: true }; // The middle, and pixels in a metre
let scene = { objects: [], matches: [], picked: 0 };
let boxes = []; // Of the objects on the canvas, the largest first
let width = 0, height = 0, isDue = false;

/** `pick` gets the clicked object's id, or 0. `drawn` gets the objects on the canvas. */
export const listeners = { pick() {}, drawn() {} };

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const nearestIn = ({ x, y, w, h }, left, top) => [clamp(left, x, x + w), clamp(top, y, y + h)];
const area = ({ footprint }) => footprint[2] * footprint[3];
const toCanvas = (x, y) => [width / 2 + (x - view.x) * view.scale, height / 2 - (y - view.y) * view.scale];
const toMap = (x, y) => [view.x + (x - width / 2) / view.scale, view.y - (y - height / 2) / view.scale];

/** Changes any of the `objects`, the search's `matches` and the id that is `picked`. */
export function show(changes) {
  scene = { ...scene, ...changes };
  changes.objects?.sort((a, b) => area(b) - area(a));
  redraw();
}

export function fit() {
  view.fitted = true;
  redraw();
}

/** Pans to an object if it is off the canvas. */
export function reveal({ footprint: [x, y] }) {
  const [left, top] = toCanvas(x, y);
  if (left < 0 || left > width || top < 0 || top > height) pan(left - width / 2, top - height / 2);
}

function pan(right, down) {
  [view.x, view.y] = toMap(width / 2 + right, height / 2 + down);
  view.fitted = false;
  redraw();
}

/** Zooms about a pixel, which stays over the same place. */
function zoom(factor, x = width / 2, y = height / 2) {
  const change = clamp(view.scale * factor, 0.05, 5000) / view.scale;
  view.scale *= change;
  pan((x - width / 2) * (change - 1), (y - height / 2) * (change - 1));
}

function fitView() {
  if (!scene.objects.length) return;
  const [[x, across], [y, up]] = [0, 1].map((axis) => {
    let low = Infinity, high = -Infinity;
    for (const { footprint } of scene.objects) {
      low = Math.min(low, footprint[axis] - footprint[axis + 2] / 2);
      high = Math.max(high, footprint[axis] + footprint[axis + 2] / 2);
    }
    return [(low + high) / 2, Math.max(high - low, 1)];
  });
  Object.assign(view, { x, y, scale: Math.min((width - 2 * MARGIN) / across, (height - 2 * MARGIN) / up) });
}

function boxOf(object) {
  const [mapX, mapY, across, up] = object.footprint, [x, y] = toCanvas(mapX, mapY);
  const w = Math.max(across * view.scale, MIN_SIDE), h = Math.max(up * view.scale, MIN_SIDE);
  return { object, x: x - w / 2, y: y - h / 2, w, h, large: Math.max(across, up) >= LARGE };
}

function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

function draw() {
  isDue = false;
  ({ clientWidth: width, clientHeight: height } = canvas);
  if (width <= 2 * MARGIN || height <= 2 * MARGIN) return;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", lineJoin: "round" });
  if (view.fitted) fitView();
  canvas.style.touchAction = view.fitted ? "pan-y" : "none"; // A swipe over the whole map scrolls the page.

  const style = getComputedStyle(canvas), colours = {};
  for (const name of ["page", "ink", "faint", "line", "action", "weak", "known", "discovered", "unknown"]) {
    colours[name] = style.getPropertyValue(`--${name}`);
  }
  boxes = scene.objects.map(boxOf).filter(({ x, y, w, h }) => x < width && y < height && x + w > 0 && y + h > 0);
  const space = new FreeSpace();
  drawGrid(colours, space);
  for (const box of boxes) if (box.large) drawFootprint(box, colours);
  for (const box of boxes) {
    if (box.large) continue;
    drawFootprint(box, colours);
    space.take(box);
  }
  const picked = boxes.find(({ object }) => object.object_id === scene.picked);
  if (picked) outline(picked, colours.action, 3, 4);
  drawMatches(colours, space);
  drawCaptions(colours, space);
  listeners.drawn(boxes.map(({ object }) => object));
}

const firstCell = (pixel) => Math.max(0, Math.floor(pixel / CELL));
const endCell = (pixel) => Math.max(0, Math.ceil(pixel / CELL));

/** Records which parts of the canvas are covered. */
class FreeSpace {
  rows = Array.from({ length: Math.ceil(height / CELL) }, () => new Uint8Array(Math.ceil(width / CELL)));

  take({ x, y, w, h }) {
    for (const row of this.rows.slice(firstCell(y), endCell(y + h))) row.fill(1, firstCell(x), endCell(x + w));
  }

  isFree({ x, y, w, h }) {
    const isTaken = (row) => row.subarray(firstCell(x), endCell(x + w)).includes(1);
    return x >= 0 && y >= 0 && x + w <= width && y + h <= height && !this.rows.slice(firstCell(y), endCell(y + h)).some(isTaken);
  }

  /** Takes and returns a free place of this size beside a box, or inside a large one, if there is one. */
  takeNear(box, w, h) {
    const gap = CELL + 1, right = box.x + box.w, bottom = box.y + box.h;
    const x = box.x + (box.w - w) / 2, y = box.y + (box.h - h) / 2;
    const inside = box.large && box.w > w ? [[Math.max(box.x, 0) + gap, Math.max(box.y, 0) + gap]] : [];
    const place = [...inside, [x, bottom + gap], [x, box.y - h - gap], [right + gap, y], [box.x - w - gap, y]]
      .map(([x, y]) => ({ x, y, w, h }))
      .find((candidate) => this.isFree(candidate));
    if (place) this.take(place);
    return place;
  }
}

/** Draws lines at round coordinates, at least 60 pixels apart, with their values on the edges. */
function drawGrid(colours, space) {
  const power = 10 ** Math.floor(Math.log10(60 / view.scale));
  const step = [1, 2, 5, 10].map((n) => n * power).find((metres) => metres * view.scale >= 60);
  const [left, top] = toMap(0, 0), [right, bottom] = toMap(width, height);
  const text = (metres) => `${Number(metres.toFixed(2))} m`;
  for (let i = Math.ceil(left / step); i * step < right; i++) {
    const x = Math.round(toCanvas(i * step, 0)[0]);
    pen.fillStyle = colours.line;
    pen.fillRect(x, 0, 1, height);
    if (x > 40 && x < width - 44) write(text(i * step), x + 4, height - 9, colours.faint, colours.page);
  }
  for (let i = Math.ceil(bottom / step); i * step < top; i++) {
    const y = Math.round(toCanvas(0, i * step)[1]);
    pen.fillStyle = colours.line;
    pen.fillRect(0, y, width, 1);
    if (y > 16 && y < height - 16) write(text(i * step), 4, y - 8, colours.faint, colours.page);
    space.take({ x: 0, y: y - 16, w: 44, h: 16 });
  }
  space.take({ x: 0, y: height - 16, w: width, h: 16 });
}

function write(text, x, y, fillStyle, halo) {
  Object.assign(pen, { fillStyle, strokeStyle: halo, lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function outline({ x, y, w, h }, strokeStyle, lineWidth, gap = 0) {
  Object.assign(pen, { strokeStyle, lineWidth });
  pen.strokeRect(x - gap, y - gap, w + 2 * gap, h + 2 * gap);
}

function drawFootprint(box, colours) {
  const { object, x, y, w, h, large } = box, colour = colours[object.kind];
  if (object.gone) {
    outline(box, colours.faint, 1);
    return pen.stroke(new Path2D(`M${x} ${y}l${w} ${h}m0 ${-h}l${-w} ${h}`));
  }
  if (!large) {
    pen.fillStyle = colour;
    pen.globalAlpha = 0.6;
    pen.fillRect(x, y, w, h);
    pen.globalAlpha = 1;
  }
  if (large || w > MIN_SIDE || h > MIN_SIDE) outline(box, colour, large ? 1.5 : 1);
  if (object.in_view) outline(box, colours.ink, 2, 1.5);
}

/** Numbers the matches. A number stands beside its object where there is room, and else on it. */
function drawMatches(colours, space) {
  const discs = scene.matches.map(({ object_id, weak }, index) => {
    const box = boxes.find(({ object }) => object.object_id === object_id);
    if (!box) return null;
    const place = space.takeNear(box, 20, 20) ?? { x: box.x + box.w / 2 - 10, y: box.y + box.h / 2 - 10, w: 20, h: 20 };
    space.take(place);
    return { box, x: place.x + 10, y: place.y + 10, number: index + 1, colour: weak ? colours.weak : colours.action };
  });
  pen.textAlign = "center";
  for (const { box, x, y, number, colour } of discs.filter(Boolean).reverse()) {
    outline(box, colour, 2);
    pen.stroke(new Path2D(`M${x} ${y}L${nearestIn(box, x, y)}`));
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(x, y, 10, 0, 2 * Math.PI);
    pen.fill();
    write(number, x, y + 1, "#fff", colour);
  }
  pen.textAlign = "start";
}

/** Writes the captions that cover nothing, the most wanted first. Zooming in makes room for more. */
function drawCaptions(colours, space) {
  const matched = new Set(scene.matches.map(({ object_id }) => object_id));
  const rank = ({ object: { object_id, in_view, gone } }) =>
    8 * (object_id === scene.picked) + 4 * matched.has(object_id) + 2 * in_view - gone;
  for (const box of [...boxes].sort((a, b) => rank(b) - rank(a)).slice(0, MAX_CAPTIONS)) {
    const letters = [...box.object.caption];
    const text = letters.length > 24 ? `${letters.slice(0, 23).join("")}…` : box.object.caption;
    const place = space.takeNear(box, pen.measureText(text).width + 4, 12);
    if (place) write(text, place.x + 2, place.y + 6, box.object.gone ? colours.faint : colours.ink, colours.page);
  }
}

/** The smallest small object at a pixel, or else the nearest within reach, or else a large one. */
function objectAt(left, top) {
  const distance = (box) => {
    const [x, y] = nearestIn(box, left, top);
    return Math.hypot(left - x, top - y);
  };
  const cost = (box) => distance(box) + REACH * box.large;
  return boxes.filter((box) => distance(box) < REACH).reverse().sort((a, b) => cost(a) - cost(b))[0]?.object;
}

const pointers = new Map(); // Where each pressed pointer is, by its id
let travel = 0; // Pixels since the press. A short way is a click.

canvas.onpointerdown = ({ pointerId, button, offsetX, offsetY }) => {
  if (button) return;
  canvas.setPointerCapture(pointerId);
  pointers.set(pointerId, [offsetX, offsetY]);
  travel = pointers.size > 1 ? Infinity : 0;
};

canvas.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
  if (!pointers.has(pointerId)) {
    const object = objectAt(x, y);
    canvas.title = object?.caption ?? "";
    canvas.style.cursor = object ? "pointer" : "grab";
    return;
  }
  const [oldX, oldY] = pointers.get(pointerId), [, other] = [...pointers].find(([id]) => id !== pointerId) ?? [];
  const spread = (x, y) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
  pointers.set(pointerId, [x, y]);
  travel += Math.hypot(x - oldX, y - oldY);
  if (other) zoom(spread(x, y) / spread(oldX, oldY), ...other);
  else if (travel > 6) pan(oldX - x, oldY - y);
};

canvas.onpointerup = ({ pointerId, offsetX, offsetY }) => {
  if (pointers.delete(pointerId) && travel <= 6) listeners.pick(objectAt(offsetX, offsetY)?.object_id ?? 0);
};
canvas.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);

// The wheel scrolls the page until the map has been clicked.
canvas.onwheel = (event) => {
  if (document.activeElement !== canvas && !event.ctrlKey) return;
  event.preventDefault();
  zoom(2 ** (-clamp(event.deltaY, -100, 100) / 250), event.offsetX, event.offsetY);
};

const keys = {
  "+": () => zoom(1.6),
  "-": () => zoom(1 / 1.6),
  0: fit,
  ArrowLeft: () => pan(-width / 4, 0),
  ArrowRight: () => pan(width / 4, 0),
  ArrowUp: () => pan(0, -height / 4),
  ArrowDown: () => pan(0, height / 4),
};
$("#map-controls").onclick = ({ target }) => keys[target.dataset.key]?.();
canvas.onkeydown = (event) => {
  if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key]();
};

new ResizeObserver(redraw).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
