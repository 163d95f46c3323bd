// One task's tab: its input on one side, and the answer on the other.
import { answerView } from "./answer.js";
import { curlCommand, get, post, predictUrl } from "./client.js";
import { button, el, fill } from "./dom.js";

/**
 * `makeInput({task, schema, submit, changed})` gives the task's own part:
 *   element         its fields
 *   read()          {json} or {files}, with {query}
 *   useExample(r)   fills the fields from the response of /examples/TASK
 *   errorSlot(path) where a refusal of that field is shown, if anywhere
 *   followUp(a)     optional: what to ask next, given an answer
 *   shownValue(n)   optional: a field's value in words
 */
export async function taskPanel(task, models, makeInput, schema) {
  const input = await makeInput({ task, schema, submit, changed });
  const refusal = el("div", { class: "error", role: "alert" });
  const progress = el("progress", { hidden: true, "aria-label": "Progress" });
  const result = el("div", { class: "result", "aria-live": "polite" });
  const switcher = el("select", { id: `${task}-model`, onchange: () => sent && submit() },
    models.map(({ name, default: selected }) => el("option", { selected }, name)));
  const form = el("form", { class: "card", novalidate: true, autocomplete: "off" },
    input.element, refusal, progress,
    el("div", { class: "actions" },
      el("button", { class: "primary" }, "Predict"),
      button("Use an example", useExample),
      el("span", { class: "model" }, el("label", { for: switcher.id }, "Model "), switcher)));
  let pending = new AbortController();
  let sent = false;

  /** An answer never stays beside an input that it was not given for. */
  function changed() {
    pending.abort();
    progress.hidden = true;
    fill(result, el("p", { class: "placeholder" }, "The answer and its evidence appear here."));
    for (const slot of form.querySelectorAll(".error")) fill(slot);
  }

  async function useExample() {
    await input.useExample(await get(`examples/${task}`));
    await submit();
  }

  async function submit() {
    const request = input.read();
    changed();
    sent = true;
    const { signal } = (pending = new AbortController());
    const url = predictUrl(task, { model: switcher.value, explain: true, ...request.query });
    const showProgress = (share) =>
      share < 1 ? (progress.value = share) : progress.removeAttribute("value");
    showProgress(0);
    progress.hidden = false;
    const { answer, problem } = await post(url, request, showProgress, signal);
    if (signal.aborted) return;
    progress.hidden = true;
    if (problem) return showProblem(problem);
    const model = models.find(({ name }) => name === answer.model.name);
    const [followUp, curl] = [input.followUp?.(answer), curlCommand(url, request)];
    fill(result, answerView(answer, model, { followUp, shownValue: input.shownValue, curl }));
    if (result.getBoundingClientRect().top < 0 || result.offsetTop > form.offsetTop + 50) {
      result.scrollIntoView({ block: "start" });
    }
  }

  function showProblem({ detail, errors }) {
    const unplaced = [];
    for (const error of errors) {
      const slot = input.errorSlot(error.pointer.split("/").slice(1));
      if (slot) slot.append(`${error.detail} `);
      else unplaced.push(el("p", {}, error.detail));
    }
    fill(refusal, el("p", {}, detail), unplaced);
    form.querySelector(".error:not(:empty)").scrollIntoView({ block: "center" });
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  changed();
  return el("section", { role: "tabpanel", id: `panel-${task}`, "aria-labelledby": `tab-${task}` },
    form, result);
}
