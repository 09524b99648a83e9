// One class's card.

import { agent } from "./api.js";
import { caption, classCalled, classes, fullCaption, isUnnamed, picturesOf } from "./catalogue.js";
import { acceptSuggestion, askToForget, askToIgnore, askToRename, restore } from "./class_actions.js";
import { showDetails } from "./class_details.js";
import { mappedCount } from "./map.js";
import { thumbnails } from "./pictures.js";
import { $, ago, count, fill, quoted, update, when } from "./ui.js";

const IN_VIEW = 1.5; // Seconds since its last label, within which a class counts as in view

const ACTIONS = {
  name: showDetails,
  details: showDetails,
  accept: acceptSuggestion,
  rename: askToRename,
  ignore: (info) => askToIgnore([info]),
  restore,
  forget: (info) => askToForget([info]),
};

/** Whether there is anything to show of a class but its name. */
export const hasBeenFound = (info) => !info.known || info.class_id in agent.seen || mappedCount(info.class_id) > 0;

function facts(info) {
  const seen = agent.seen[info.class_id], mapped = mappedCount(info.class_id);
  const last = seen ? (seen.age < IN_VIEW ? "in view" : ago(seen.age)) : info.last_seen > 0 && when(info.last_seen);
  if (!hasBeenFound(info)) return "not seen";
  const parts = info.known
    ? ["Known", mapped && `${mapped} in the map`, last]
    : [`#${info.class_id}`, count(info.sightings, "sighting"), info.ignored ? "ignored" : last];
  return parts.filter(Boolean).join(" · ");
}

export class Card {
  element = $("#card").content.firstElementChild.cloneNode(true);
  tick = $("input", this.element);
  #pictured = ""; // The `#version` of which it shows the pictures

  constructor(classId) {
    this.classId = this.element.dataset.id = classId;
    this.element.card = this;
    for (const [name, action] of Object.entries(ACTIONS)) {
      $(`.${name}`, this.element).onclick = () => this.info && action(this.info);
    }
  }

  /** Its class, or undefined once that has been merged, forgotten or retired. */
  get info() {
    return classes.get(this.classId);
  }

  /** Shows the class as it is now. The card keeps its size. */
  refresh() {
    const { info, element } = this, part = (name) => $(`.${name}`, element);
    element.classList.toggle("ended", !info);
    element.classList.toggle("in-view", Boolean(info) && agent.seen[this.classId]?.age < IN_VIEW);
    update(part("facts"), { textContent: info ? facts(info) : "No longer a class" });
    update(part("name"), { disabled: !info });
    if (!info) {
      part("pictures").replaceChildren();
      part("accept").hidden = true;
      this.#pictured = "";
      return;
    }
    const { known, ignored, suggested_name } = info, isLearned = !known && !ignored;
    for (const [name, on] of Object.entries({ known, discovered: !known, ignored, unnamed: isUnnamed(info) })) element.classList.toggle(name, on);
    update(part("name"), { textContent: caption(info), title: `Show all pictures of ${quoted(caption(info))}` });
    update(this.tick, { hidden: known, ariaLabel: `Tick ${fullCaption(info)}` });
    const canAccept = isLearned && isUnnamed(info) && suggested_name && !classCalled(suggested_name)?.known;
    const shown = { accept: canAccept, rename: !known, ignore: isLearned, restore: ignored, forget: !known, details: known };
    for (const [name, on] of Object.entries(shown)) update(part(name), { hidden: !on });
    update(part("accept"), { title: `Call it ${quoted(suggested_name)}` });
  }

  /** Changes whenever the class may have other pictures. `edits` does so with an operator's change. */
  #version(edits) {
    return [this.info.sightings, agent.seen[this.classId]?.found, mappedCount(this.classId), edits].join();
  }

  get hasNoPicturesYet() {
    return !this.#pictured;
  }

  needsPictures(edits) {
    return this.info && !this.element.classList.contains("compact") && this.#pictured !== this.#version(edits);
  }

  async loadPictures(edits) {
    if (!this.info) return;
    const version = this.#version(edits), urls = await picturesOf(this.classId);
    if (!this.info) return;
    const buttons = thumbnails(urls, fullCaption(this.info));
    for (const each of buttons) each.tabIndex = -1; // The keyboard reaches them in the class's details.
    fill($(".pictures", this.element), buttons);
    this.#pictured = version;
  }
}
