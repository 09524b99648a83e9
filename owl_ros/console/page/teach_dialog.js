// The dialog for a box, a view or photos. The agent captures the views as it opens, so that whatever
// the operator then decides is about the pictures that it shows.

import { post } from "./api.js";
import { caption, classes, goToCard, isUnnamed } from "./catalogue.js";
import { Dialog } from "./dialogs.js";
import { gallery } from "./pictures.js";
import { ignoreChoice, nameChoice, rejectChoice } from "./teach_choices.js";
import { Progress } from "./toast.js";
import { $, button, canHover, count, element, hint, stack } from "./ui.js";

const KINDS = { known: "Known", discovered: "Learned", unknown: "Unknown" };

/** A canvas with the part of a frame around a box, which stands out from the rest. */
function closeUp({ image, size: [width, height] }, [x, y, w, h]) {
  const canvas = element("canvas", { width: 600, height: 450, role: "img", ariaLabel: "The target in the camera's frame" });
  const pen = canvas.getContext("2d"), fit = (across, down) => Math.min(canvas.width / across, canvas.height / down);
  const scale = Math.max(fit(width, height), Math.min(0.7 * fit(w, h), 6 * fit(width, height)));
  const offset = (centre, whole, room) =>
    whole * scale < room ? (room - whole * scale) / 2 : Math.min(0, Math.max(room - whole * scale, room / 2 - centre * scale));
  pen.setTransform(scale, 0, 0, scale, offset(x + w / 2, width, canvas.width), offset(y + h / 2, height, canvas.height));
  pen.drawImage(image, 0, 0, width, height);
  const outside = new Path2D();
  outside.rect(0, 0, width, height);
  outside.rect(x, y, w, h);
  Object.assign(pen, { fillStyle: "#0008", strokeStyle: "#fff", lineWidth: 4 / scale });
  pen.fill(outside, "evenodd");
  pen.strokeRect(x, y, w, h);
  return canvas;
}

/** Has the agent capture the views, and shows them in `place`. Resolves to the fields that name them. */
async function capture(source, files, place) {
  const progress = new Progress(files.length ? "Reading the photos" : "Fetching its views");
  place.append(progress.element);
  try {
    const { token, count: number, pictures } = await post("capture", source, files, progress);
    place.append(gallery(pictures, "A view to learn from"), hint(`${count(number, "view")} to learn from`));
    return { capture: token };
  } finally {
    progress.stop();
  }
}

/**
 * Opens the dialog.
 *
 * `source` has the fields of api/capture, and `files` any photos. `info` is the class that the views
 * have now. `before` and `after` are the elements around the captured views.
 */
function open({ title, source = {}, files = [], name, info, before = [], after, done }) {
  const captured = element("div", { className: "stack captured" });
  const views = capture(source, files, captured);
  const naming = nameChoice(views, name, () => (dialog.confirm.textContent = choice.verb));
  const choices = [naming, info && rejectChoice(views, info), ignoreChoice(views, info)].filter(Boolean);
  let choice = naming;

  function choose(chosen) {
    choice = chosen;
    for (const each of choices) each.element.hidden = each !== choice;
    dialog.confirm.textContent = choice.verb;
    choice.open?.();
  }
  const segment = (each) =>
    element("label", {}, element("input", { type: "radio", name: "choice", checked: each === naming, onchange: () => choose(each) }), each.label);
  const segments = element("div", { className: "segments", role: "radiogroup", ariaLabel: "What to do" }, ...choices.map(segment));
  const body = [element("div", { className: "stack target" }, ...before, captured, after), stack(segments, ...choices.map((each) => each.element))];
  const action = () => choice.commit().then(done);
  const focus = canHover() ? naming.input : undefined; // A phone's keyboard would cover the target.
  const dialog = new Dialog({ title, body, verb: "Teach", action, className: "wide tall teach", focus });
  views.catch((error) => dialog.fail(error.message));
  choose(naming);
  return dialog;
}

/**
 * Opens the dialog for one label of a view.
 *
 * `others` are the labels whose boxes lie at the same place. With `onlyThisFrame`, it is about the
 * camera's current view, and otherwise about the label's track.
 */
export function teachLabel(view, label, { others = [], onlyThisFrame = false } = {}) {
  const info = classes.get(label.class_id);
  const switchTo = (other) => {
    dialog.close();
    teachLabel(view, other, { others: [label, ...others.filter((each) => each !== other)] });
  };
  const facts = stack(
    element("p", {}, element("b", {}, element("bdi", {}, caption(label))), element("span", { className: "hint" }, ` ${KINDS[label.kind]} · score ${label.score.toFixed(2)}`)),
    info && element("div", {}, button("Go to its card", () => goToCard(info.class_id))),
  );
  const chips = others.map((other) => button(caption(other), () => switchTo(other), `chip ${other.kind}`));
  const dialog = open({
    title: "What is this?",
    source: { robot: view.robot, camera: view.camera, track_id: onlyThisFrame ? 0 : label.track_id },
    name: info && !isUnnamed(info) ? info.name : label.suggested_name || (info?.suggested_name ?? ""),
    info,
    before: [view.image && closeUp(view, label.box), facts],
    after: chips.length > 0 && element("div", { className: "row others" }, hint("Also here:"), ...chips),
  });
}

/** Lets the operator pick photos, and opens the dialog for them. `done` is called after a change. */
export function teachFromPhotos(name = "", done) {
  $("#photos").onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) open({ title: `What is in ${files.length > 1 ? `these ${files.length} photos` : "this photo"}?`, files, name, done });
  };
  $("#photos").click();
}

$("#teach-photos").onclick = () => teachFromPhotos();
