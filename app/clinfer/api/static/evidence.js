// What the model read, drawn from an answer's `explanation`.
import { el, percent, svg, words } from "./dom.js";

export const evidence = (answer, shownValue) =>
  answer.explanation && VIEWS[answer.task](answer.explanation, answer, shownValue);

const VIEWS = {
  diabetes: ({ baseline, contributions, note }, _, shownValue) => [
    el("h3", {}, "What each field contributed"),
    el("p", {}, `Percentage points of the probability of diabetes, from a start of ${percent(baseline)}.`),
    signedBars(contributions.map(({ field, title, contribution }) =>
      [[title, shownValue(field)].filter(Boolean).join(": "), 100 * contribution]), 1),
    el("small", {}, note),
  ],
  symptoms: ({ contributions, note }) => [
    el("h3", {}, "What each answer contributed"),
    el("p", {}, "Percentage points of the label's probability."),
    signedBars(contributions.map(({ symptom, present, contribution }) =>
      [words(present ? symptom : `no ${symptom}`), 100 * contribution]), 1),
    el("small", {}, note),
  ],
  ecg: ({ page, leads }, answer) => [
    el("h3", {}, "The traces that were read"),
    page ? pageOverlay(page) : leadPlot(leads),
    el("small", {}, `Layout ${answer.layout}; ${Math.round(answer.heart_rate_bpm)} beats a minute`,
      page && `; ${page.speed_mm_s} mm/s, ${page.limb_gain_mm_mv} mm/mV`,
      page && ". If the coloured lines leave the printed ones, do not trust the answer", "."),
  ],
  mri: ({ slice, map }, answer) => [
    el("h3", {}, "The slice as the model saw it"),
    el("div", { class: "pair" },
      el("img", { src: slice, alt: "The prepared slice" }),
      el("img", { src: map, alt: "The slice, tinted by what drove the answer" })),
    el("small", {}, `Slices used: ${answer.slices_used}. Red points to dementia and blue away from it. `,
      "It is no map of lesions."),
  ],
  fmri: ({ connections, regions }, answer) => [
    el("h3", {}, connections.length > 0 ? "The connections that weighed most" : "The regions that weighed most"),
    connections.length > 0 && brainFromAbove(connections),
    signedBars(connections.length > 0
      ? connections.map(({ regions: pair, weight }) => [pair.map(({ name }) => words(name)).join(" – "), weight])
      : regions.map(({ name, weight }) => [words(name), weight]), 3),
    el("small", {}, `Log odds for or against the label, from ${answer.frames} frames at a TR of ${answer.tr} s. `,
      "This describes the model, and is no finding about the brain."),
  ],
};

const direction = (value) => (value < 0 ? "against" : "for");

function signedBars(entries, digits) {
  const largest = Math.max(1e-9, ...entries.map(([, value]) => Math.abs(value)));
  return el("dl", { class: "bars signed" }, entries.map(([name, value]) => [
    el("dt", {}, name),
    el("dd", { class: "track", "aria-hidden": true },
      el("i", { class: direction(value), style: `width: ${(50 * Math.abs(value)) / largest}%` })),
    el("dd", {}, `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`),
  ]));
}

const picture = (viewBox, label, className, ...children) =>
  svg("svg", { viewBox, role: "img", "aria-label": label, class: className }, children);

const pageOverlay = ({ width, height, preview, traces }) =>
  picture(`0 0 ${width} ${height}`, "The digitised traces over the page", "traces",
    svg("image", { href: preview, width, height, opacity: 0.6 }),
    traces.map(({ lead, points }, index) =>
      svg("polyline", { points: points.join(" "), class: index % 2 ? "odd" : "even" }, svg("title", {}, lead))));

function leadPlot(leads) {
  const rows = Object.entries(leads).map(([name, millivolts], row) => {
    const zero = 45 + 70 * row;
    const steps = millivolts.map((value, x) =>
      value === null ? "" : `${millivolts[x - 1] == null ? "M" : "L"}${50 + x} ${zero - 30 * value}`);
    return [svg("text", { x: 4, y: zero }, name), svg("path", { d: steps.join(""), class: "even" })];
  });
  return picture("0 0 1060 870", "The twelve leads", "traces", rows);
}

function brainFromAbove(connections) {
  const largest = Math.max(1e-9, ...connections.map(({ weight }) => Math.abs(weight)));
  const lines = connections.map(({ regions: [a, b], weight }) => [
    svg("line", {
      x1: a.mni[0], y1: -a.mni[1], x2: b.mni[0], y2: -b.mni[1],
      class: direction(weight), "stroke-width": (2 * Math.abs(weight)) / largest,
    }),
    [a, b].map(({ name, mni }) => svg("circle", { cx: mni[0], cy: -mni[1], r: 2 }, svg("title", {}, name))),
  ]);
  return picture("-88 -80 176 194", "The connections, seen from above with the forehead up", "brain",
    svg("ellipse", { cx: 0, cy: 17, rx: 72, ry: 90 }),
    svg("text", { x: -85, y: 20 }, "L"), svg("text", { x: 78, y: 20 }, "R"), lines);
}
