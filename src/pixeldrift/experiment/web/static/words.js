// The page's own sentences about the task. The researcher's are in study.toml.

const ARROWS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const MOTIONS = {
  expansion: "move outwards (expansion)",
  contraction: "move inwards (contraction)",
  left: "move to the left",
  right: "move to the right",
};

export const PAUSES = {
  focus: "The study's window lost the focus.",
  zoom: "The zoom or the size of the window changed.",
  fullscreen: "You left full screen.",
  reload: "The page was about to close.",
  connection: "The connection was lost for a moment.",
  frames: "The dots did not move smoothly. Closing other programs and tabs may help.",
};

const keyName = (key) => ARROWS[key] ?? key.toUpperCase();

export function optionLabels({ settings, responses }) {
  const [left, right] = settings.trial.keys.map(keyName);
  return [`${left}  ${responses[0]}`, `${responses[1]}  ${right}`];
}

export function taskText({ settings: { trial }, responses, place }) {
  const keys = responses.map((response, side) => `${keyName(trial.keys[side])} if the dots ${MOTIONS[response]}`);
  const when = trial.respond === "after" ? "Answer once the dots have gone." : "Answer as soon as you know.";
  const feedback = trial.feedback_in.includes(place.phase)
    ? "Green then means correct, and red means wrong."
    : "Today you are not told whether you were correct.";
  return [`Press ${keys.join(", and ")}.`, `${when} ${feedback}`];
}

export function bonusText({ settings: { bonus }, earnings, place, stage }) {
  if (!bonus.per_correct) return [];
  if (earnings.bonus_count) {
    const count = earnings.bonus_count.toLocaleString();
    return [`Correct answers in training: ${count}. Your bonus: ${earnings.bonus.toFixed(2)} ${bonus.currency}.`];
  }
  const paid = stage === "ready" && place.phase === "training";
  return paid ? [`Each correct answer earns ${bonus.per_correct} ${bonus.currency}.`] : [];
}
