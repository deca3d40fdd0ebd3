// Shows text and forms. Everything goes in as text, never as markup.

const main = document.querySelector("main");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// `parts` are elements, or text in which an empty line starts a paragraph. Tests know a screen by its `name`.
export function show(name, title, ...parts) {
  const paragraphs = (text) => text.split(/\n\s*\n/).map((paragraph) => element("p", {}, paragraph));
  const body = parts.flatMap((part) => (typeof part === "string" ? paragraphs(part) : part));
  main.replaceChildren(element("h1", {}, title), ...body);
  setScreen(name);
  scrollTo(0, 0);
}

export function setScreen(name) {
  document.body.dataset.screen = name;
  main.hidden = name === "trials";
  document.querySelector("canvas").hidden = !main.hidden;
}

// Adds a form to the screen, and resolves with the number of the button that was pressed once its fields are valid.
export function choose(labels, ...fields) {
  // The first button accepts the fields. The others lead elsewhere, so they need no valid ones.
  const buttons = labels.map((label, place) => element("button", { formNoValidate: place > 0 }, label));
  const form = element("form", {}, ...fields, ...buttons);
  main.append(form);
  form.querySelector("input")?.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(Math.max(0, buttons.indexOf(event.submitter)));
    };
  });
}

export function spaceBar() {
  main.append(element("p", { id: "go" }, element("strong", {}, "Press the space bar to start.")));
  return new Promise((resolve) => {
    addEventListener("keydown", function listener(event) {
      if (event.key !== " ") return;
      event.preventDefault();
      removeEventListener("keydown", listener);
      resolve();
    });
  });
}

// Browsers allow it only just after a click or a key press.
export async function fullScreen() {
  while (!document.fullscreenElement) {
    try {
      await document.documentElement.requestFullscreen();
    } catch {
      show("fullscreen", "Full screen", "The study needs full screen, on a computer with a keyboard.");
      await choose(["Go to full screen"]);
    }
  }
}
