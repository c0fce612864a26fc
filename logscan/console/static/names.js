// The names of a store's fields, to complete and to list. Searches tell them, so the store is seldom sampled.

import { answerOf, begin } from "./requests.js";
import { state, update, view } from "./state.js";

const MAX_NAMES = 2000;

// A column that the statement made, or renamed, is not the store's.
function namesIn(answer) {
  const made = answer?.columns.filter(([, type]) => type !== "member").map(([name]) => name);
  return answer?.fields?.filter(({ path }) => !made.includes(path[0])).map(({ name }) => name);
}

export function knownNames() {
  const known = state.names.get(view.store) ?? [];
  const sampling = state.requests.get("names");
  const sampled = sampling?.parameters.store === view.store ? answerOf(sampling)?.fields : undefined;
  const counted = namesIn(answerOf(state.requests.get("search")));
  const all = [...new Set([...known, ...(counted ?? []), ...(sampled ?? [])])].slice(0, MAX_NAMES);
  if (all.length === known.length && state.names.has(view.store)) return known;
  state.names.set(view.store, all);
  return all;
}

// Reads the store's first events.
export function sampleNames() {
  begin(
    "names",
    "fields",
    { store: view.store },
    { label: "Listing the fields", isQuiet: true, outlastsQuestion: true },
  );
  update();
}
