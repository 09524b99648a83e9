// The dialog with all pictures of one class: its examples by role, and what has been found of it.

import { get, post } from "./api.js";
import { classes, fullCaption } from "./catalogue.js";
import { askToRename } from "./class_actions.js";
import { Dialog } from "./dialogs.js";
import { thumbnail, thumbnails } from "./pictures.js";
import { Progress, tellDone } from "./toast.js";
import { teachFromPhotos } from "./teach_dialog.js";
import { button, element, hint, stack } from "./ui.js";

const ROLES = {
  taught: ["Taught", "A person gave these. They stay until you remove them."],
  learned: ["Learned", "The robot added these by itself."],
  rejected: ["Not this", "A person said that these are not of this class."],
};

function section(title, text, tiles) {
  const heading = element("h3", {}, `${title} `, element("span", {}, tiles.length));
  return tiles.length > 0 && stack(element("div", {}, heading, hint(text)), element("div", { className: "pictures examples" }, ...tiles));
}

export function showDetails({ class_id }) {
  const info = () => classes.get(class_id);
  const title = fullCaption(info()), content = stack(), actions = element("div", { className: "row" });
  const dialog = new Dialog({ title, body: [actions, content], className: "wide tall" });

  /** A removed example leaves a gap, so that the next one does not slide under the pointer. */
  function tile({ example_id, picture }) {
    const remove = button("×", async () => {
      remove.disabled = true;
      try {
        tellDone("removed the example", await post("remove_example", { class_id, example_id }));
        made.style.visibility = "hidden";
        made.querySelector("img")?.remove();
        dialog.fail("");
        const tiles = [...made.parentNode.children].filter((each) => !each.style.visibility);
        made.closest(".stack").querySelector("h3 span").textContent = tiles.length;
      } catch (error) {
        remove.disabled = false;
        dialog.fail(error.message);
      }
    }, "remove danger");
    remove.ariaLabel = remove.title = "Remove this example";
    const made = element("div", { className: "example" }, picture ? thumbnail(picture, title) : element("span", { className: "picture hint" }, "No picture"), remove);
    return made;
  }

  async function load() {
    const progress = new Progress("Loading");
    dialog.footer.prepend(progress.element);
    try {
      const { examples, found, mapped } = await get(`classes/${class_id}`);
      const sections = [
        ...Object.entries(ROLES).map(([role, [name, text]]) => section(name, text, examples.filter((each) => each.role === role).map(tile))),
        section("In the map", "One picture of each mapped object of this class.", thumbnails(mapped, title)),
        section("Found lately", "The latest things that got this label. These pictures are not stored.", thumbnails(found, title)),
      ].filter(Boolean);
      content.replaceChildren(...(sections.length ? sections : [hint("There are no pictures of it. Nothing has been found or taught.")]));
    } catch (error) {
      dialog.fail(error.message);
    } finally {
      progress.stop();
    }
  }

  function showHead() {
    if (!info()) return dialog.close();
    dialog.title.textContent = fullCaption(info());
  }

  const { known, ignored, named } = info();
  if (!known) actions.append(button("Rename", () => askToRename(info())));
  if ((known || named) && !ignored) actions.append(button("Add photos", () => teachFromPhotos(info().name, load)));
  actions.append(hint(`${ignored ? "Ignored" : known ? "Known" : "Learned"} class #${class_id}`));
  addEventListener("classes", showHead);
  dialog.closed.then(() => removeEventListener("classes", showHead));
  load();
}
