// The page's sentences. They come from study.toml, and the server puts them in the page.

const WORDS = JSON.parse(document.querySelector("#words").textContent);
const ARROWS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

export const INCH_CM = 2.54;
export const language = document.documentElement.lang;

// In the digits 0 to 9, which are those that the forms take.
const numeral = (number, minimumFractionDigits = 0) =>
  number.toLocaleString(language, { numberingSystem: "latn", minimumFractionDigits, maximumFractionDigits: 6 });

export function say(word, values = {}) {
  const text = (value) => (typeof value === "number" ? numeral(value) : value);
  return WORDS[word].replace(/\{(\w+)\}/g, (_, name) => text(values[name]));
}

export const inBothUnits = (cm) => ({ cm: Math.round(cm), inches: Math.round(cm / INCH_CM) });

// The key, name and motion of the left response, and of the right one.
export function sides({ settings, responses }) {
  return settings.trial.keys.map((key, side) => ({
    key: ARROWS[key] ?? key.toUpperCase(),
    name: say(responses[side]),
    motion: say(`${responses[side]}_motion`),
  }));
}

export function taskText(state) {
  const { respond, feedback_in } = state.settings.trial;
  const [left, right] = sides(state);
  const hasFeedback = state.practising || feedback_in.includes(state.place.phase);
  return [
    say("keys", { left_key: left.key, left_motion: left.motion, right_key: right.key, right_motion: right.motion }),
    `${say(`answer_${respond}`)} ${say(hasFeedback ? "feedback" : "no_feedback")}`,
  ];
}

export function bonusText({ settings: { bonus }, earnings, place, stage }) {
  const { per_correct, currency } = bonus;
  if (!per_correct) return [];
  if (earnings.bonus_count) {
    return [say("bonus", { count: earnings.bonus_count, amount: numeral(earnings.bonus, 2), currency })];
  }
  return stage === "ready" && place.phase === "training" ? [say("bonus_rate", { amount: per_correct, currency })] : [];
}

export const codeText = ({ code }) => (code ? [say("completion_code", { day: code.day, code: code.text })] : []);

export function returnCodeText({ return_code: code }) {
  return code ? [say("return_code", { code: code.toUpperCase().match(/.{4}/g).join("-") })] : [];
}
