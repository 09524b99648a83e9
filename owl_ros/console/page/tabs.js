// Chooses the pane that is shown. On a wide screen the live view stands beside it, and is no tab.

import { $ } from "./ui.js";

const narrow = matchMedia("(max-width: 899px)"), main = $("main");
let chosen = "live";

/** Shows the chosen tab, or the classes if there is no such tab now. It sends `tab` on a change. */
function arrange() {
  const hasLive = !main.classList.contains("no-live");
  const exists = chosen === "live" ? narrow.matches && hasLive : !$(`nav [value=${chosen}]`).hidden;
  const tab = exists ? chosen : "classes";
  const home = !narrow.matches ? $("header") : hasLive ? $("#live") : $("#activity");
  if ($("#switches").parentNode !== home) home.insertBefore($("#switches"), $("#find-class", home));
  if (tab === main.dataset.tab) return;
  main.dataset.tab = tab;
  for (const pane of main.querySelectorAll(".pane")) pane.hidden = pane.id !== tab;
  for (const each of main.querySelectorAll("nav button")) each.ariaCurrent = each.value === tab;
  dispatchEvent(new Event("tab"));
}

export function showTab(name) {
  chosen = name;
  arrange();
}

/** Says whether there is a live view or a map to show. */
export function offerTab(name, exists) {
  if (name === "live") main.classList.toggle("no-live", !exists);
  else $(`nav [value=${name}]`).hidden = !exists;
  arrange();
}

$("nav").onclick = ({ target }) => target.value && showTab(target.value);
narrow.onchange = arrange;
arrange();
