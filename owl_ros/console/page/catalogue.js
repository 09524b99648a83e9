// The agent's classes as the page knows them, and the ways to look one up and to name it.

import { agent, get } from "./api.js";

/** By id, the latest response of api/classes. Each class has `ignored` and `key` added. */
export const classes = new Map();

/** The latest response of api/overview. */
export const overview = { ignored: [], undo: [], class_list: [], is_list_editable: false };

let loaded = { state_uuid: "", listing: 0 };

/** The form in which names are compared: without case, invisible characters or extra spaces. */
export const nameKey = (name) => name.normalize().replace(/\p{Cf}/gu, "").replace(/\s+/g, " ").trim().toLowerCase();

/** The class with this name, or undefined. */
export function classCalled(name) {
  const key = nameKey(name);
  return [...classes.values()].find((info) => info.key === key);
}

export const isUnnamed = (info) => !info.known && !info.named;

/** What to call a class, a label or a mapped object: its name or, failing a real one, the guess. */
export const caption = ({ name, suggested_name }) =>
  suggested_name && /^(unknown|discovered_\d+)$/.test(name) ? `${suggested_name}?` : name;

/** A class's caption, with its id if that is a guess, since several classes may share one. */
export const fullCaption = (info) => (caption(info) === info.name ? info.name : `${caption(info)} #${info.class_id}`);

export const picturesOf = (classId) => get(`classes/${classId}/pictures`);

/**
 * Fetches the classes if the agent has listed them anew, and then sends `classes`.
 * Before that it sends `memory` if they are of another state, whose ids mean other classes.
 */
export async function loadClasses() {
  const { state_uuid, listing } = agent;
  if (!state_uuid || (listing === loaded.listing && state_uuid === loaded.state_uuid)) return;
  if (state_uuid !== loaded.state_uuid) {
    classes.clear();
    if (loaded.state_uuid) dispatchEvent(new Event("memory"));
    loaded = { state_uuid, listing: 0 };
  }
  const [fresh, list] = await Promise.all([get("overview"), get("classes", true)]);
  Object.assign(overview, fresh);
  const ignored = new Set(overview.ignored);
  classes.clear();
  for (const info of list) classes.set(info.class_id, { ...info, ignored: ignored.has(info.class_id), key: nameKey(info.name) });
  loaded = { state_uuid, listing };
  dispatchEvent(new Event("classes"));
}

/** Asks the list of classes to show this one's card. */
export const goToCard = (classId) => dispatchEvent(new CustomEvent("show-class", { detail: classId }));
