// The Undo button, which first shows what it will take back.

import { post } from "./api.js";
import { overview } from "./catalogue.js";
import { Dialog } from "./dialogs.js";
import { tellDone } from "./toast.js";
import { $, capitalised, element, hint } from "./ui.js";

addEventListener("classes", () => {
  const [newest] = overview.undo;
  Object.assign($("#undo"), { disabled: !newest, title: newest ? `Undo: ${newest}` : "There is nothing to undo" });
});

$("#undo").onclick = () => {
  const [expected, ...earlier] = overview.undo;
  const action = async () => tellDone(`undone: ${expected}`, await post("undo", { expected }));
  const history = element("ol", { className: "hint" }, ...earlier.map((text) => element("li", {}, capitalised(text))));
  const body = [element("p", { className: "class-row" }, capitalised(expected)), ...(earlier.length ? [hint("After that, you can undo:"), history] : [])];
  new Dialog({ title: "Undo the last action?", body, verb: "Undo", doing: "Undoing", action });
};
