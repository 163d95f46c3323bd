// An answer: its label, flags and probabilities, beside how well the model does on new people.
import { el, percent, words } from "./dom.js";
import { evidence } from "./evidence.js";

const MOST_BARS = 6;
const FINDINGS = {
  NORM: "Normal wave shapes",
  MI: "Infarction, any age",
  STTC: "ST or T change",
  CD: "Conduction disturbance",
  HYP: "Hypertrophy",
  AFIB: "Atrial fibrillation",
};
const STANDARDS = { ptbxl: "PTB-XL", mendeley: "Mendeley" };

export function answerView(answer, model, { followUp, shownValue, curl }) {
  const ranked = Object.entries(answer.probabilities).sort((a, b) => b[1] - a[1]);
  const shown = evidence(answer, shownValue);
  return [
    el("div", { class: "card answer" },
      answer.urgent?.length > 0 && el("p", { class: "urgent" },
        el("strong", {}, "Needs prompt care, whatever the probabilities say: "),
        answer.urgent.map(words).join(", "), ". (The list of urgent symptoms is model-labelled.)"),
      el("h2", {}, words(answer.label), " ", answer.uncertain && el("span", { class: "flag" }, "Uncertain")),
      bars(ranked.slice(0, MOST_BARS)),
      screening(answer.screening),
      answer.warnings.map((warning) => el("p", { class: "warning" }, warning)),
      el("p", { class: "accuracy" }, accuracy(model)),
      el("details", { class: "accuracy" }, el("summary", {}, "How that was measured"), model.split),
      answer.findings && [
        el("h3", {}, "Findings"),
        bars(Object.entries(answer.findings).map(([code, chance]) => [FINDINGS[code], chance])),
      ],
      answer.standards && el("details", { class: "accuracy" },
        el("summary", {}, "By each training set's labels"),
        Object.entries(STANDARDS).map(([name, title]) => [
          el("h3", {}, title), bars(Object.entries(answer.standards[name])),
        ])),
      followUp),
    shown && el("div", { class: "card evidence" }, shown),
    el("details", { class: "card" },
      el("summary", {}, "The same request with curl"), el("pre", { tabindex: 0 }, curl)),
  ];
}

const bars = (entries) => el("dl", { class: "bars" }, entries.map(([name, probability]) => [
  el("dt", {}, words(name)),
  el("dd", { class: "track", "aria-hidden": true }, el("i", { style: `width: ${100 * probability}%` })),
  el("dd", {}, percent(probability)),
]));

const screening = (point) => point && el("p", { class: point.positive && "warning" },
  el("strong", {}, `Screening is ${point.positive ? "positive" : "negative"}. `),
  `At its threshold of ${percent(point.threshold)} it finds ${percent(point.sensitivity)} of cases, `,
  `and clears ${percent(point.specificity)} of the others.`);

function accuracy({ figures: { accuracy, auroc }, baseline_accuracy: baseline, claimed_accuracy: claimed }) {
  return `On new cases, this model's label was right ${percent(accuracy.value)} of the time ` +
    `(95% interval ${percent(accuracy.low)} to ${percent(accuracy.high)})` +
    `${auroc ? `, with AUROC ${auroc.value.toFixed(2)}` : ""}. Always answering the commonest class ` +
    `scores ${percent(baseline)}. The paper claims ${Math.round(100 * claimed)}%.`;
}
