// The live view, the agent's health, and the polls that keep the page current.

import { agent, get, post, request } from "./api.js";
import { loadClasses, loadPictures, showSightings } from "./classes.js";
import { showLabels } from "./teaching.js";
import { $, element, fill, images, repeat } from "./ui.js";

const camera = () => agent.cameras?.find(({ topic }) => topic === $("#camera").value);
const showProblems = (texts) => fill($("#problems"), texts.map((text) => element("li", {}, text)));
let listed = {}; // The status when the classes were last loaded

async function showStatus() {
  try {
    Object.assign(agent, await get("status"));
  } catch {
    return showProblems(["The console cannot be reached. What you see may be out of date."]);
  }
  showProblems(agent.problems);
  $("#namespace").textContent = agent.namespace;
  $("#limit").textContent = `Photos and imports: up to ${agent.max_upload / 1e6} MB at a time.`;
  fill($("#camera"), agent.cameras.map(({ topic }) => new Option(topic)));
  $("#camera").hidden = agent.cameras.length < 2;

  const { rate = 0 } = camera() ?? {};
  const network = agent.device && `${Math.round(agent.frame_ms)} ms on ${agent.device}`;
  $("#figures").textContent = [`${rate.toFixed(1)} frames/s`, network, agent.learner].filter(Boolean).join(" · ");
  showLabels(camera());
  $("#no-view").hidden = rate > 0 && !$("#view").hidden;
  $("#no-view").textContent = agent.working === false ? "Paused" : "No frames are coming";

  const button = (on, what) => ({ hidden: on === null, textContent: `${on ? "Pause" : "Resume"} ${what}`, className: on ? "" : "primary" });
  Object.assign($("#learning"), button(agent.learning, "learning"));
  Object.assign($("#work"), button(agent.working, "all work"));
  const line = ({ time, text }) => element("li", {}, element("time", {}, new Date(1000 * time).toLocaleTimeString()), text);
  fill($("#events"), agent.events.map(line));

  if (agent.listing !== listed.listing || agent.state_uuid !== listed.state_uuid) {
    await loadClasses(agent.state_uuid !== listed.state_uuid);
    listed = { ...agent };
  }
  showSightings();
}

async function showView() {
  if (!camera()) return;
  const response = await request(`view?camera=${encodeURIComponent(camera().topic)}`);
  if (response.status === 204) return;
  const old = $("#view").src;
  Object.assign($("#view"), { src: URL.createObjectURL(await response.blob()), hidden: false });
  URL.revokeObjectURL(old);
}

/** Shows the residuals: the stored sightings that have no class yet. */
async function showWaiting() {
  if (!agent.state_uuid) return;
  const { count, pictures } = await get("pictures/-1");
  $("#waiting-count").textContent = count;
  fill($("#waiting"), images(pictures));
}

$("#learning").onclick = () => post("enable_learning", { on: !agent.learning });
$("#work").onclick = () => post("enable", { on: !agent.working });

repeat(300, showStatus);
repeat(80, showView);
repeat(300, loadPictures);
repeat(2000, showWaiting);
