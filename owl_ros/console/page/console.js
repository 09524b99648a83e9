// The page's entry point: the polls that keep it current, and the controls that belong to no pane.

import { showActivity } from "./activity.js";
import { loadStatus } from "./api.js";
import { loadPictures, refreshCards } from "./cards.js";
import { loadClasses } from "./catalogue.js";
import "./class_list.js";
import { Dialog, closeDialogs, hasDialog } from "./dialogs.js";
import { loadFrame, showLive } from "./live.js";
import { showMap } from "./map.js";
import { showStatus } from "./status.js";
import { $, repeat } from "./ui.js";
import "./undo.js";

$("#help").onclick = () => new Dialog({ title: "Help", body: [$("#terms").content.cloneNode(true)] });
addEventListener("memory", closeDialogs); // Their class ids mean other classes now.
addEventListener("keydown", (event) => {
  if (event.key !== "/" || hasDialog() || event.target.matches("[type=search]")) return;
  event.preventDefault();
  $("#find-class").select();
});

function showState() {
  showStatus();
  showLive();
}

repeat(300, () => loadStatus().then(showState));
repeat(250, showState); // Also while no status comes, which is when the page must say so
repeat(60, loadFrame);
repeat(100, loadClasses);
repeat(500, refreshCards);
repeat(150, loadPictures);
repeat(300, showMap);
repeat(2000, showActivity);
