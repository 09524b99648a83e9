// Exports learned classes to a file, and imports such a file.

import { post, postForText } from "./api.js";
import { perform, tell, tellDone } from "./toast.js";
import { $, count, element } from "./ui.js";

/** Downloads these classes, or with none every learned class, and then calls `done`. */
export function exportClasses(infos, done) {
  perform("Exporting", async () => {
    const text = await postForText("export", { class_ids: infos.map((info) => info.class_id) });
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    element("a", { href, download: "owl-classes.json" }).click();
    URL.revokeObjectURL(href);
    tell(`exported ${infos.length ? count(infos.length, "class", "classes") : "all learned classes"}`);
    done?.();
  });
}

$("#export-all").onclick = () => exportClasses([]);
$("#import").onclick = () => $("#classes-file").click();
$("#classes-file").onchange = ({ target }) => {
  const files = [...target.files];
  target.value = "";
  if (!files.length) return;
  perform("Importing", async (progress) => {
    const result = await post("import", {}, files, progress);
    tellDone(`imported ${count(result.class_ids.length, "class", "classes")}`, result);
  });
};
