// Requests to the console's server. Each has a time limit, since a connection can hang for good.

import { Dialog } from "./dialogs.js";
import { RequestFailure, element } from "./ui.js";

const LOST_AFTER = 3000; // Milliseconds without a status, after which the page says so
const POLL_TIMEOUT = 6000; // Milliseconds for what the server answers by itself
const READ_TIMEOUT = 30000; // Milliseconds for what it asks the manager
const ACTION_TIMEOUT = 130000; // Milliseconds after an upload. The server waits for the agent for less.

/** The latest response of api/status. */
export const agent = { state_uuid: "", cameras: [], seen: {}, silent: [], problems: [], events: [], object_events: [] };

// A browser opens six connections to a server. Slow reads must leave some for the status and actions.
const MAX_READS = 3;
const reads = new Set(); // Those that are running, as promises that never reject

let askedAt = null; // When the first status request since the last answer was made
let login; // The open token prompt, shared by all requests that got a 401

/** Whether the server has left the page without a status for too long. */
export const isLost = () => !login && askedAt !== null && performance.now() - askedAt > LOST_AFTER;

async function askForToken() {
  const input = element("input", { type: "password", ariaLabel: "Token", autocomplete: "off" });
  const action = () => (localStorage.token = input.value.trim().replace(/[^!-~]/g, "?")); // A header holds only ASCII.
  const title = localStorage.token ? "That token is wrong. Try again" : "This console needs its token";
  await new Dialog({ title, body: [input], verb: "Unlock", action, className: "token", focus: input }).closed;
  askedAt = performance.now();
  login = undefined;
}

/** Sends one request, and resolves to it when it has ended. Its status is 0 if no answer came. */
function send(path, token, { body, timeout, onSent }) {
  const request = new XMLHttpRequest(); // Unlike fetch, it reports an upload's progress.
  request.open(body ? "POST" : "GET", `api/${path}`);
  request.setRequestHeader("X-Owl-State", agent.state_uuid);
  if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(() => request.abort(), timeout);
  };
  request.onprogress = wait;
  request.upload.onprogress = ({ loaded, total }) => {
    wait();
    onSent?.(loaded / total);
  };
  wait();
  request.send(body);
  return new Promise((resolve) => (request.onloadend = () => resolve(request))).finally(() => clearTimeout(timer));
}

/** The text of api/`path`. On a 401 it asks for the token and retries. Any other failure throws. */
async function request(path, options) {
  for (;;) {
    const token = localStorage.token, sent = await send(path, token, options);
    if (sent.status >= 200 && sent.status < 300) return sent.responseText;
    if (!sent.status) throw new RequestFailure(`the console did not answer${options.body ? ". See whether the change was made." : ""}`);
    if (sent.status !== 401) {
      const isOurs = sent.getResponseHeader("Content-Type")?.includes("json"); // A proxy's is not.
      throw new RequestFailure(isOurs ? JSON.parse(sent.responseText).message : `the console answered with error ${sent.status}`);
    }
    if (token === localStorage.token) await (login ??= askForToken());
  }
}

function checkConnection() {
  if (isLost()) throw new RequestFailure("the console cannot be reached. Nothing was sent.");
}

export async function loadStatus() {
  askedAt ??= performance.now();
  Object.assign(agent, JSON.parse(await request("status", { timeout: POLL_TIMEOUT })));
  askedAt = null;
}

/** The JSON of api/`path`, or null if it is empty. `isPoll` is for what never waits for the agent. */
export async function get(path, isPoll = false) {
  while (!isPoll && reads.size >= MAX_READS) await Promise.race(reads);
  checkConnection();
  const answer = request(path, { timeout: isPoll ? POLL_TIMEOUT : READ_TIMEOUT });
  const read = answer.catch(() => {}).then(() => reads.delete(read));
  if (!isPoll) reads.add(read);
  return JSON.parse((await answer) || "null");
}

/** Posts an action, and gives the response's text. `progress` is told of the upload of `files`. */
export async function postForText(action, fields = {}, files = [], progress) {
  checkConnection();
  if (files.reduce((sum, file) => sum + file.size, 0) > agent.max_upload) {
    throw new RequestFailure(`an upload may have ${agent.max_upload / 1e6} MB`);
  }
  const body = new FormData();
  body.append("fields", JSON.stringify(fields));
  for (const file of files) body.append("files", file);
  return request(action, { body, timeout: ACTION_TIMEOUT, onSent: files.length ? progress?.sent : undefined });
}

export const post = async (...parts) => JSON.parse(await postForText(...parts));
