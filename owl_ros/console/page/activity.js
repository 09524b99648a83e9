// The activity pane: the views that wait for a class, and the latest changes to the classes.

import { agent, get } from "./api.js";
import { classes, goToCard } from "./catalogue.js";
import { thumbnails } from "./pictures.js";
import { $, capitalised, clock, element, fill, isShown } from "./ui.js";

export async function showActivity() {
  if (!agent.state_uuid || !isShown($("#activity"))) return;
  const line = ({ time, text, class_id }) =>
    element("li", {}, element("button", { className: "link", value: class_id, disabled: !classes.has(class_id) }, clock(time), capitalised(text)));
  fill($("#events"), agent.events.map(line));
  const { count, examples } = await get("waiting");
  $("#waiting-count").textContent = count;
  fill($("#waiting"), thumbnails(examples.map(({ picture }) => picture), "Waiting for a class"));
}

addEventListener("tab", () => showActivity().catch(() => {})); // The next poll tries again.
$("#events").onclick = ({ target }) => target.closest("button") && goToCard(Number(target.closest("button").value));
