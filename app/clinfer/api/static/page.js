// The try-it page: a tab for each task.
import { getJson, signIn } from "./client.js";
import { diabetesInput } from "./diabetes.js";
import { el, fill } from "./dom.js";
import { taskPanel } from "./panel.js";
import { symptomsInput } from "./symptoms.js";
import { uploadInput } from "./upload.js";

const TASKS = {
  diabetes: ["Diabetes", diabetesInput],
  symptoms: ["Symptoms", symptomsInput],
  ecg: ["ECG", uploadInput("A 12-lead printout as a picture or PDF, or a DICOM ECG.")],
  mri: ["MRI", uploadInput("Axial T1 slices of one person, a zipped DICOM series or a NIfTI volume.")],
  fmri: ["fMRI", uploadInput("A resting-state NIfTI run in MNI space, or a table of AAL region signals.")],
};

const main = document.querySelector("main");
const { models } = await signIn(main, "models");
const schema = await getJson("openapi.json");
const tasks = Object.keys(TASKS).filter((task) => models.some((model) => model.task === task));

const panels = await Promise.all(tasks.map((task) =>
  taskPanel(task, models.filter((model) => model.task === task), TASKS[task][1], schema)));
const tabs = tasks.map((task, index) => el("button", {
  role: "tab", id: `tab-${task}`, "aria-controls": `panel-${task}`, onclick: () => select(index),
}, TASKS[task][0]));

function select(chosen) {
  tabs.forEach((tab, index) => {
    tab.ariaSelected = index === chosen;
    tab.tabIndex = index === chosen ? 0 : -1;
    panels[index].hidden = index !== chosen;
  });
}

function moveByKey(event) {
  const now = tabs.indexOf(event.target);
  const next = { ArrowRight: now + 1, ArrowLeft: now - 1, Home: 0, End: -1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  const tab = tabs.at(next % tabs.length);
  tab.focus();
  tab.click();
}

fill(main, el("div", { role: "tablist", "aria-label": "Task", onkeydown: moveByKey }, tabs), panels);
select(0);
// A file dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
