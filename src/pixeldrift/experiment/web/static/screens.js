// Shows text and forms. Everything goes in as text, never as markup.

import { sleep } from "./stimulus/timing.js";
import { say } from "./words.js";

const main = document.querySelector("main");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// `parts` are elements, or text in which an empty line starts a paragraph. The styles know a screen by its `name`.
export function show(name, title = "", ...parts) {
  const paragraphs = (text) => text.split(/\n\s*\n/).map((paragraph) => element("p", {}, paragraph.trim()));
  const body = parts.flatMap((part) => (typeof part === "string" ? paragraphs(part) : part));
  main.replaceChildren(element("h1", {}, title), ...body);
  document.body.dataset.screen = name;
  scrollTo(0, 0);
}

// A fault's own message would mean nothing to a participant, so it is folded away.
export function showError(name, error) {
  const details = element("details", {}, element("summary", {}, say("fault_details")), String(error));
  show(name, say(`${name}_title`), ...(error.isForParticipant ? [error.message] : [say("fault"), details]));
}

export const alertLine = (text) => element("p", { role: "alert", className: "alert" }, text);

// Adds a form with a button for each of `words`, and resolves with the word of the one that was pressed.
//
// The first button accepts the `fields`, unless `problem` returns a sentence. That then replaces the `warning`.
export function choose(words, { fields = [], problem = () => null, warning = "" } = {}) {
  const buttons = words.map((word) => element("button", { name: word }, say(word)));
  const line = alertLine(warning);
  const form = element("form", {}, ...fields, line, ...buttons);
  main.append(form);
  const focus = () => form.querySelector("input")?.focus();
  focus();
  form.oninput = () => line.replaceChildren();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      const word = event.submitter?.name ?? words[0];
      line.textContent = word === words[0] ? problem() : null;
      if (line.textContent) focus();
      else resolve(word);
    };
  });
}

export function spaceBar(word) {
  main.append(element("p", { id: "go" }, element("strong", {}, say(word))));
  return new Promise((resolve) => {
    addEventListener("keydown", function listener(event) {
      if ((event.code !== "Space" && event.key !== " ") || event.repeat) return;
      event.preventDefault();
      removeEventListener("keydown", listener);
      resolve();
    });
  });
}

// `word` has a place for the seconds that are left.
export async function countDown(word, seconds) {
  const line = main.appendChild(element("p", { id: "countdown", ariaLive: "off" }));
  const end = performance.now() + 1000 * seconds;
  for (let left = 1000 * seconds; left > 0; left = end - performance.now()) {
    line.textContent = say(word, { seconds: Math.ceil(left / 1000) });
    await sleep(left % 1000 || 1000);
  }
  line.remove();
}

// Browsers allow it only just after a click or a key press.
export async function fullScreen() {
  while (!document.fullscreenElement) {
    try {
      await document.documentElement.requestFullscreen();
    } catch {
      show("fullscreen", say("full_screen_title"), say("full_screen"));
      await choose(["to_full_screen"]);
    }
  }
}
