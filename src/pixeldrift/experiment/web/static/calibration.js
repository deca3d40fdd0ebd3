// Finds the screen's width in centimetres and the viewing distance, in full screen.

import { alertLine, choose, element, fullScreen, show } from "./screens.js";
import { misfit, screenPx } from "./stimulus/geometry.js";
import { recall, remember } from "./storage.js";
import { INCH_CM, inBothUnits, say } from "./words.js";

const CARD_CM = 8.56;
const WIDEST_CM = 200;
const DIAGONALS_CM = [20, 220];
const TELEVISION_CM = 32.5 * INCH_CM; // the smallest laptops are 33 cm, so one that is entered as inches is beyond it
const UNITS = { cm: 1, inches: INCH_CM };
const METHOD = "pixeldrift-calibration";

const diagonalPerWidth = () => Math.hypot(screen.width, screen.height) / screen.width;

// A card's size is a share of the screen's width, so it stays the same whatever the zoom.
function drawCard(percent, card = element("div", { className: "card" })) {
  card.style.width = `${percent}vw`;
  return card;
}

// Asks for a length from `least` to `most` cm, in either unit. Resolves with cm, or with null after another button.
async function askLength(label, [least, most], buttons, usualUnit) {
  const input = element("input", { className: "length", inputMode: "decimal", autocomplete: "off" });
  const radios = Object.keys(UNITS).map((value) =>
    element("input", { type: "radio", name: "unit", value, checked: value === usualUnit }),
  );
  const unit = () => radios.find((radio) => radio.checked)?.value;
  const cm = () => UNITS[unit()] * Number(input.value.normalize("NFKC").replace(",", "."));
  const problem = () => {
    if (!unit()) return say("choose_unit");
    if (cm() >= least && cm() <= most) return null;
    const size = UNITS[unit()];
    return say("out_of_range", { least: Math.ceil(least / size), most: Math.floor(most / size), unit: say(unit()) });
  };
  const units = radios.map((radio) => element("label", {}, radio, say(radio.value)));
  const fields = [element("p", {}, element("label", {}, say(label), input), ...units)];
  return (await choose(buttons, { fields, problem })) === buttons[0] ? cm() : null;
}

// Each method resolves with the screen's width in cm, or with null if the person prefers the other.
async function byCard() {
  const smallest = (100 * CARD_CM) / WIDEST_CM;
  const range = { min: smallest, max: 50, step: 0.02, value: smallest };
  const slider = element("input", { type: "range", dir: "ltr", ariaLabel: say("card_slider"), ...range });
  const card = drawCard(smallest);
  const untouched = slider.value;
  slider.oninput = () => drawCard(slider.value, card);
  show("card", say("screen_title"), say("card"));
  const problem = () => (slider.value === untouched ? say("card_untouched") : null);
  const word = await choose(["card_matches", "use_diagonal"], { fields: [slider, card], problem });
  return word === "card_matches" ? (100 * CARD_CM) / slider.value : null;
}

async function byDiagonal() {
  show("diagonal", say("screen_title"), say("diagonal"));
  const diagonal = await askLength("diagonal_label", DIAGONALS_CM, ["continue", "use_card"]);
  return diagonal && diagonal / diagonalPerWidth();
}

// A typed size is always held against a card, and so is any size that is unlikely.
async function isConfirmed(calibration, widthCm) {
  const diagonal = widthCm * diagonalPerWidth();
  const doubts = diagonal > TELEVISION_CM ? [alertLine(say("check_large", inBothUnits(diagonal)))] : [];
  if (calibration === "card" && !doubts.length) return true;
  show("check", say("check_title"), ...doubts, say("check"), drawCard((100 * CARD_CM) / widthCm));
  const buttons = ["card_matches", "measure_again"];
  return (await choose(doubts.length ? buttons.reverse() : buttons)) === "card_matches";
}

async function screenWidth() {
  for (let calibration = recall(METHOD) ?? "card"; ; ) {
    await fullScreen();
    const width = await (calibration === "card" ? byCard : byDiagonal)();
    if (width === null) {
      calibration = calibration === "card" ? "diagonal" : "card";
    } else if (document.fullscreenElement && (await isConfirmed(calibration, width))) {
      remember(METHOD, calibration);
      return { calibration, screen_width_cm: Number(width.toFixed(2)) };
    }
  }
}

async function distance({ distance_cm, nearest_cm, farthest_cm }) {
  show("distance", say("distance_title"), say("distance", inBothUnits(distance_cm)));
  return Number((await askLength("distance_label", [nearest_cm, farthest_cm], ["continue"], "cm")).toFixed(1));
}

// Resolves only with a seat from which the dots fit on the screen.
export async function calibrate(settings) {
  for (;;) {
    const seat = { ...(await screenWidth()), distance_cm: await distance(settings.display) };
    await fullScreen();
    const problem = misfit(seat, settings, screenPx());
    if (!problem) return seat;
    show("misfit", say("misfit_title"), problem);
    await choose(["measure_again"]);
  }
}
