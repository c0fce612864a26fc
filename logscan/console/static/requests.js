// Requests that run side by side. Each is estimated, confirmed, watched and cancelled on its own.

import { messagesIn, send } from "./api.js";
import { state, update } from "./state.js";

// A quick request shows no progress, which would only flash.
const SLOW_MILLIS = 300;
const READS_LOGS = ["search", "rows", "values", "patterns", "context", "download", "follow"];

// Reads a streamed reply: progress, perhaps a page of rows ahead of the rest, and then the answer.
async function readAnswer(response, request) {
  for await (const message of messagesIn(response)) {
    if ("progress" in message) request.change({ progress: message.progress });
    else if ("page" in message) request.change({ page: message.page });
    else return message.report ? { ...message, report: request.withEstimate(message.report) } : message;
  }
}

let serial = 0;

export const readJson = (response) => response.json();

// Its status is estimating, asking or running, and in the end done, failed or cancelled.
class Request {
  #abort;
  #read;
  #confirm;
  #estimateCost = 0;

  // One that `isQuiet` never makes the page look busy, and one with no `label` shows no progress.
  constructor(part, endpoint, parameters, { label, read = readAnswer, isQuiet = false, outlastsQuestion = false }) {
    Object.assign(this, { id: String(++serial), part, endpoint, parameters, label, isQuiet, outlastsQuestion });
    this.#read = read;
    this.#start();
  }

  get isActive() {
    return this.status === "estimating" || this.status === "running";
  }

  get isUnfinished() {
    return this.isActive || this.status === "asking";
  }

  change(changes) {
    Object.assign(this, changes);
    update();
  }

  // The figures of a report or an estimate, at the whole price: to estimate is also to list and sample the source.
  withEstimate(figures) {
    return { ...figures, cost: { ...figures.cost, amount: Number(figures.cost.amount) + this.#estimateCost } };
  }

  confirm() {
    this.#confirm();
  }

  cancel() {
    this.#abort.abort();
    this.change({ status: "cancelled" });
  }

  retry() {
    this.#start();
    update();
  }

  // Ends it with no word, and forgets it.
  drop() {
    this.#abort.abort();
    state.requests.delete(this.part);
  }

  async #start() {
    const abort = new AbortController();
    const { signal } = abort;
    const mustEstimate = READS_LOGS.includes(this.endpoint) || this.parameters.analyze;
    const timer = setTimeout(() => this.isActive && this.change({ isSlow: true }), SLOW_MILLIS);
    this.#abort = abort;
    Object.assign(this, { status: mustEstimate ? "estimating" : "running", isSlow: false, progress: null, page: null });
    try {
      if (mustEstimate) await this.#permission(signal);
      const answer = await this.#read(await send(this.endpoint, this.parameters, signal), this);
      if (!signal.aborted) this.change({ status: "done", answer });
    } catch (error) {
      if (!signal.aborted) this.change({ status: "failed", error });
    } finally {
      clearTimeout(timer);
    }
  }

  // Every request that reads logs passes here, so none reads over the threshold unasked.
  async #permission(signal) {
    const { estimate } = await readAnswer(
      await send("estimate", { ...this.parameters, of: this.endpoint }, signal),
      this,
    );
    signal.throwIfAborted();
    this.#estimateCost = Number(estimate.own_cost.amount);
    if (estimate.bytes_scanned + estimate.bytes_materialised > state.setup.confirm_over) {
      await new Promise((resolve) => {
        this.#confirm = resolve;
        this.change({ status: "asking", estimate: this.withEstimate(estimate), isSlow: true });
      });
    }
    this.change({ status: "running", progress: null });
  }
}

export const forget = (part) => state.requests.get(part)?.drop();

// Starts a part's request, in place of its last.
export function begin(part, endpoint, parameters, options = {}) {
  forget(part);
  const request = new Request(part, endpoint, parameters, options);
  state.requests.set(part, request);
  return request;
}

// A part's request, which is started only if it differs from its last. So drawing again never reads again.
export function want(part, endpoint, parameters, options) {
  const last = state.requests.get(part);
  return JSON.stringify(last?.parameters) === JSON.stringify(parameters)
    ? last
    : begin(part, endpoint, parameters, options);
}

export const answerOf = (request) => (request?.status === "done" ? request.answer : undefined);

// A request's rows, which a search may give ahead of its answer.
export const replyTo = (request) => request?.page ?? answerOf(request);
