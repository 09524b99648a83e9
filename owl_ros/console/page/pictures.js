// Thumbnails, each of which enlarges when it is pressed.

import { Dialog } from "./dialogs.js";
import { button, element } from "./ui.js";

/** A button that shows a picture. `title` heads its enlargement. */
export function thumbnail(src, title) {
  const made = button(element("img", { src, alt: "" }), () => enlarge(made, title), "picture");
  made.ariaLabel = "Enlarge the picture";
  return made;
}

export const thumbnails = (urls, title) => urls.filter(Boolean).map((src) => thumbnail(src, title));
export const gallery = (urls, title) => element("div", { className: "pictures" }, ...thumbnails(urls, title));

/** Shows a thumbnail large, with buttons and arrow keys for the others of its gallery. */
function enlarge(pressed, title) {
  const images = [...(pressed.closest(".pictures") ?? pressed).querySelectorAll("img")];
  const large = element("img", { className: "enlarged", alt: title }), position = element("span", { className: "hint" });
  let index = images.indexOf(pressed.firstChild);
  const step = (by) => {
    index = (index + by + images.length) % images.length;
    large.src = images[index].src;
    position.textContent = `${index + 1} of ${images.length}`;
  };
  const steps = element("div", { className: "bar repeatable" }, button("Previous", () => step(-1)), position, button("Next", () => step(1)));
  const dialog = new Dialog({ title, body: [large, images.length > 1 && steps] });
  dialog.element.onkeydown = ({ key }) => step({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0);
  step(0);
}
