// Requests to the console's server.

import { ask, tell } from "./ui.js";

/** The latest response of api/status. */
export const agent = { state_uuid: "", max_upload: Infinity };

let login; // The open token prompt, shared by all requests that got a 401

async function askForToken() {
  const question = localStorage.token ? "That token is wrong. Try again:" : "This console needs its token:";
  const token = await ask(question, "Unlock", { text: "", secret: true });
  localStorage.token = (token ?? "").trim().replace(/[^!-~]/g, "?"); // A header holds only ASCII.
  login = undefined;
}

/** Fetches api/`path`. On a 401 it asks for the token and retries. Any other failure throws. */
export async function request(path, options = {}) {
  for (;;) {
    const token = localStorage.token;
    const headers = { "X-Owl-State": agent.state_uuid, ...(token && { Authorization: `Bearer ${token}` }) };
    const response = await fetch(`api/${path}`, { ...options, headers });
    if (response.ok) return response;
    if (response.status !== 401) throw new Error((await response.json()).message);
    if (token === localStorage.token) await (login ??= askForToken());
  }
}

export const get = async (path) => (await request(path)).json();

/** Posts an action, and shows its result in a toast. Returns the response, or null if it failed. */
export async function post(action, fields, files = []) {
  const body = new FormData();
  for (const [name, values] of Object.entries({ ...fields, files: [...files] })) {
    for (const value of [values].flat()) body.append(name, value);
  }
  document.body.classList.add("busy");
  try {
    if (files.length) tell("Sending…");
    if ([...files].reduce((sum, file) => sum + file.size, 0) > agent.max_upload) {
      throw new Error(`an upload may have ${agent.max_upload / 1e6} MB`);
    }
    const response = await request(action, { method: "POST", body });
    tell(action === "export" ? "exported" : (await response.json()).message);
    return response;
  } catch (error) {
    tell(error.message, true);
    return null;
  } finally {
    document.body.classList.remove("busy");
  }
}
