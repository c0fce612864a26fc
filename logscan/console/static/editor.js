// The statement box: a transparent text area over a coloured copy of its text, with completion.

import { $, fill, h } from "./dom.js";
import { visible, wrappableName } from "./format.js";

const KEYWORDS = (
  "select from where group by order having limit offset as and or not in like between is null case when then else " +
  "end distinct join left inner on union with asc desc over partition cast"
).split(" ");
const TOKENS = /('(?:[^']|'')*'?|"(?:\\.|[^"\\])*"?)|(\b\d+(?:\.\d+)?\b)|(\|)|([\p{L}_][\p{L}\d_]*(?:-[a-z]+)*)|[^]/gu;
const WORD_BEFORE = /[\p{L}_@][\p{L}\d_.@-]*$/u;
const WORD_AFTER = /^[\p{L}\d_.@]*/u;
const MAX_COMPLETIONS = 9;
const MAX_COLOURED = 20000;
const MAX_LOOKED_BACK = 2000;

const [box, mirror, list, mistake] = ["#statement", "#mirror", "#completions", "#mistake"].map($);
let words = { commands: {}, functions: {} };
let fields = [];
let isSplunk = false;
let fault = null;
let offers = [];
let chosen = -1;

// The other quote is for names.
const stringQuote = () => (isSplunk ? '"' : "'");

function kindOf([token, quoted, number, pipe, word], after, isCommand) {
  if (quoted) return token[0] === stringQuote() ? "string" : "";
  if (number) return "digits";
  if (pipe) return "keyword";
  const name = word?.toLowerCase();
  if (after === "(" && Object.hasOwn(words.functions, name)) return "function";
  return KEYWORDS.includes(name) || (isCommand && Object.hasOwn(words.commands, name)) ? "keyword" : "";
}

function paint() {
  const text = box.value;
  const pieces = [];
  let isCommand = false;
  for (const match of text.slice(0, MAX_COLOURED).matchAll(TOKENS)) {
    const end = match.index + match[0].length;
    const isFault = fault && match.index < fault.end && end > fault.start;
    const kind = `${kindOf(match, text[end], isCommand)} ${isFault ? "fault" : ""}`.trim();
    pieces.push(kind ? h("span", { class: kind }, match[0]) : match[0]);
    isCommand = match[0] === "|" || (isCommand && !match[0].trim());
  }
  fill(
    mirror,
    pieces,
    text.slice(MAX_COLOURED),
    h("span", { class: fault?.start >= text.length && "fault" }, "\u00a0"),
  );
}

function nameAsWritten(name) {
  if (/^[\p{L}_][\p{L}\d_.]*$/u.test(name)) return name;
  return isSplunk ? `'${name.replace(/['\\]/g, "\\$&")}'` : `"${name.replaceAll('"', '""')}"`;
}

function offer(isAskedFor) {
  const before = box.value.slice(Math.max(0, box.selectionStart - MAX_LOOKED_BACK), box.selectionStart);
  const typed = WORD_BEFORE.exec(before)?.[0] ?? "";
  const isCommand = /\|\s*$/.test(before.slice(0, before.length - typed.length));
  const offersOf = (names, kind, written) => names.map((name) => ({ name, kind, typed, text: written(name) }));
  const candidates = isCommand
    ? offersOf(Object.keys(words.commands), "command", (name) => `${name} `)
    : [
        ...offersOf(fields, "field", nameAsWritten),
        ...offersOf(Object.keys(words.functions), "function", (name) => `${name}(`),
      ];
  const place = ({ name }) => name.toLowerCase().indexOf(typed.toLowerCase());
  const isInText = (before.split(stringQuote()).length - 1) % 2 === 1;
  offers =
    (typed || isAskedFor || isCommand) && !isInText
      ? candidates.filter(
          (each) => (place(each) === 0 || (place(each) > 0 && each.kind === "field")) && each.text !== typed,
        )
      : [];
  offers = offers.sort((a, b) => Math.sign(place(a)) - Math.sign(place(b))).slice(0, MAX_COMPLETIONS);
  chosen = -1;
  showOffers();
}

function caretLeft(index) {
  const walker = document.createTreeWalker(mirror, NodeFilter.SHOW_TEXT);
  while (walker.nextNode() && index >= walker.currentNode.length) index -= walker.currentNode.length;
  const range = new Range();
  range.setStart(walker.currentNode, Math.min(index, walker.currentNode.length));
  return range.getBoundingClientRect().left - mirror.getBoundingClientRect().left;
}

function showOffers() {
  list.hidden = !offers.length;
  box.setAttribute("aria-activedescendant", chosen < 0 ? "" : `offer-${chosen}`);
  const items = offers.map((each, place) => {
    const onpointerdown = (event) => {
      event.preventDefault();
      take(each);
    };
    const usage = words[`${each.kind}s`]?.[each.name];
    const attributes = {
      id: `offer-${place}`,
      role: "option",
      "aria-selected": String(place === chosen),
      onpointerdown,
    };
    return h("li", attributes, h("code", {}, wrappableName(each.name)), h("small", {}, usage || each.kind));
  });
  fill(list, items);
  if (!offers.length) return;
  const left = caretLeft(box.selectionStart - offers[0].typed.length) - 12;
  list.style.left = `${Math.max(0, Math.min(left, mirror.clientWidth - list.offsetWidth))}px`;
}

function close() {
  offers = [];
  showOffers();
}

function replace(text, start, end) {
  box.setRangeText(text, start, end, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
  close();
}

// An offer takes the place of the whole word at the caret, and of a bracket or a space after it that it brings itself.
function take({ name, typed, text }) {
  const after = box.value.slice(box.selectionEnd);
  const rest = name.slice(typed.length);
  const tail = Math.max(WORD_AFTER.exec(after)[0].length, after.startsWith(rest) ? rest.length : 0);
  const isRepeated = /[( ]$/.test(text) && after[tail] === text.at(-1);
  replace(text, box.selectionStart - typed.length, box.selectionEnd + tail + (isRepeated ? 1 : 0));
}

box.addEventListener("input", () => {
  showMistake(null);
  offer(false);
});
box.addEventListener("blur", close);
box.addEventListener("click", close);
box.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (offers.length && step) {
    chosen = chosen < 0 && step < 0 ? offers.length - 1 : (chosen + step + offers.length) % offers.length;
    showOffers();
  } else if (offers.length && (event.key === "Tab" || (event.key === "Enter" && chosen >= 0))) {
    take(offers[Math.max(0, chosen)]);
  } else if (event.key === "Enter" && !event.shiftKey) {
    close();
    box.form.requestSubmit();
  } else if (event.key === " " && event.ctrlKey) {
    offer(true);
  } else {
    if (["Escape", "ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) close();
    return;
  }
  event.preventDefault();
});

// The mistake's place is marked only if the box still holds the statement that has it.
export function showMistake(error, statement) {
  // The server counts code points, and a string here counts UTF-16 units.
  const offset = (index) => [...box.value].slice(0, index).join("").length;
  fault = null;
  if (error?.span && statement === box.value) {
    const [start, end] = error.span.map(offset);
    fault = { start, end: Math.max(end, start + 1) };
  }
  mistake.hidden = !error;
  mistake.textContent = visible(error?.message ?? "");
  box.setAttribute("aria-invalid", String(Boolean(error)));
  paint();
}

export function setStatement(text) {
  if (box.value !== text) box.value = text;
  paint();
}

export function setDialect(dialect, vocabulary) {
  isSplunk = dialect === "splunk";
  words = vocabulary;
  box.placeholder = isSplunk
    ? "error | stats count by host"
    : "error | where status >= 500     or     select host, count(*) group by 1";
  showMistake(null);
}

export function insertField(name) {
  const gap = /[^\s(]$/.test(box.value.slice(0, box.selectionStart)) ? " " : "";
  replace(gap + nameAsWritten(name), box.selectionStart, box.selectionEnd);
  box.focus();
}

export function setFields(names) {
  fields = names;
}
