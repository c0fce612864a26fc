// HTTP to the server. Aborting a request cancels its query.

import { $ } from "./dom.js";

export class Refusal extends Error {
  constructor({ errorCode, errorMessage, reason, span }) {
    super(reason ?? errorMessage);
    Object.assign(this, { code: errorCode, span, isMistake: reason !== undefined });
  }
}

let unlocking;

function askForKey(message) {
  unlocking ??= new Promise((resolve) => {
    const [dialog, input] = [$("#lock"), $("#lock input")];
    $("#lock p").textContent = sessionStorage.getItem("key") ? message : "";
    dialog.onclose = () => {
      sessionStorage.setItem("key", input.value.replace(/[^ -~]/g, "?"));
      input.value = "";
      unlocking = undefined;
      resolve();
    };
    dialog.showModal();
  });
  return unlocking;
}

export async function send(name, parameters = {}, signal = undefined) {
  const key = sessionStorage.getItem("key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(parameters), signal });
  if (response.ok) return response;
  const refusal = new Refusal(await response.json().catch(() => ({ errorMessage: response.statusText })));
  if (response.status !== 401) throw refusal;
  await askForKey(refusal.message);
  return send(name, parameters, signal);
}

// The messages of a reply that is lines of JSON. Its reader leaves at the last, so to reach the end is a failure.
export async function* messagesIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop();
    for (const message of lines.map((line) => JSON.parse(line))) {
      if (message.errorCode) throw new Refusal(message);
      yield message;
    }
  }
  throw new Error("The server stopped answering.");
}
