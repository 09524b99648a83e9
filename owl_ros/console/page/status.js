// The status bar, which says whether what the page shows is current, and the two pause buttons.

import { agent, isLost, post } from "./api.js";
import { Dialog } from "./dialogs.js";
import { perform, tell } from "./toast.js";
import { $, ago, element, sentence, update } from "./ui.js";

const STALE_AFTER = 3; // Seconds without a frame

export const camera = () => agent.cameras.find(({ topic }) => topic === $("#camera").value) ?? agent.cameras[0];

/** Whether a frame of this age in seconds is too old to pass for live. A slow network gets longer. */
export const isStale = (age) => age === null || age > Math.max(STALE_AFTER, agent.frame_ms / 500);

/** All that keeps the page from being live, the gravest first. `dims` marks what stops the view. */
export function conditions() {
  if (isLost()) return [{ state: "fault", title: "Disconnected", text: "The console cannot be reached. This page is out of date.", dims: true }];
  if (!camera()) return [{ state: "connecting", title: "Connecting", text: "", dims: true }];
  const { silent, problems, replay_ended, has_camera, working, learning, state_uuid } = agent;
  const { age } = camera(), list = [];
  const add = (state, title, text, dims = false) => list.push({ state, title, text, dims });
  if (silent.length) {
    const nodes = new Intl.ListFormat("en").format(silent);
    add("fault", "Not answering", `The robot's ${nodes} ${silent.length > 1 ? "have" : "has"} stopped answering.`, silent.some((node) => node !== "manager"));
  }
  if (working === false) add("warning", "Paused", "All work is paused. Nothing is labelled or learned.", true);
  if (has_camera && !replay_ended && working !== false && isStale(age)) {
    add("warning", "No frames", age === null ? "The camera has sent nothing yet." : `The last frame came ${Math.round(age)} s ago.`, true);
  }
  for (const problem of problems) add("warning", "Warning", sentence(problem));
  if (!state_uuid) add("warning", "Starting", "Waiting for the manager's classes.");
  if (replay_ended) add("notice", "The replay has ended", "You can still review and edit what was learned.", true);
  if (learning === false) add("warning", "Learning is paused", "No new classes form.");
  if (!has_camera && agent.state_file) add("notice", "No camera", `You can review and edit what is in ${agent.state_file.split("/").at(-1)}.`);
  return list;
}

function figures() {
  const network = agent.device && `${Math.round(agent.frame_ms)} ms on ${agent.device}`;
  const { rate, age } = camera();
  const frames = rate ? `${rate.toFixed(1)} frames/s` : age !== null && `last frame ${ago(age)}`;
  return [frames, network, agent.learner].filter(Boolean).join(" · ");
}

export function showStatus() {
  const [first, ...others] = conditions();
  const more = [...new Set(others.map(({ title }) => title))].map((title) => ` · ${title}`).join("");
  update(document.body.dataset, { state: first?.state ?? "live" });
  update($("#state"), { textContent: first?.title ?? (agent.has_camera ? "Live" : "Connected") });
  update($("#state-text"), { textContent: first ? first.text + more : figures() });
  update($("#namespace"), { textContent: agent.namespace ?? "" });
  const look = (on, what) => ({ hidden: on == null, textContent: `${on ? "Pause" : "Resume"} ${what}`, className: on ? "" : "primary" });
  update($("#learning"), look(agent.learning, "learning"));
  update($("#work"), look(agent.working, "all work"));
}

function toggle(action, on, done) {
  perform(on ? "Resuming" : "Pausing", async () => {
    await post(action, { on });
    tell(`${done} ${on ? "goes on" : "is paused"}`);
  });
}

$("#learning").onclick = () => toggle("enable_learning", !agent.learning, "learning");
$("#work").onclick = () => toggle("enable", !agent.working, "all work");

$("#status").onclick = () => {
  const facts = { Agent: agent.namespace, Mode: agent.mode, Speed: camera() && figures(), "State file": agent.state_file };
  const rows = [...conditions().map(({ title, text }) => [title, text]), ...Object.entries(facts).filter(([, text]) => text)];
  new Dialog({ title: "Status", body: [element("dl", {}, ...rows.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]))] });
};
