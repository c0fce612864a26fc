// The cost tab: the server's report, in a frame that can run nothing.

import { showMessages } from "./activity.js";
import { $, h, refill } from "./dom.js";
import { answerOf, want } from "./requests.js";

function frameOf(page) {
  const src = URL.createObjectURL(page);
  return h("iframe", { src, sandbox: "", title: "Cost report", onload: () => URL.revokeObjectURL(src) });
}

export function showCost() {
  const request = want("cost", "cost", {}, { label: "The cost report", read: (response) => response.blob() });
  const page = answerOf(request);
  showMessages($("#cost .messages"), request);
  refill($("#cost .body"), [page], () => page && frameOf(page));
  return [];
}
