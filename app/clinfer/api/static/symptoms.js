// The symptom picker, and the next questions.
import { getJson } from "./client.js";
import { button, el, fill, words } from "./dom.js";

const MOST_MATCHES = 8;

export async function symptomsInput({ submit, changed }) {
  const { symptoms: vocabulary } = await getJson("vocabulary/symptoms");
  const label = (name) => words(vocabulary.find((entry) => entry.name === name)?.label ?? name);
  const answers = new Map(); // name: whether the patient has it
  const having = (present) => [...answers].filter(([, has]) => has === present).map(([name]) => name);
  const chosen = el("div", { class: "chips", role: "group", "aria-label": "Chosen symptoms" });
  const matches = el("div", { class: "chips", role: "group", "aria-label": "Matching symptoms" });
  const error = el("div", { class: "error", id: "symptoms-error" });
  const search = el("input", {
    id: "symptoms-search", type: "search", "aria-describedby": error.id, oninput: showMatches,
    onkeydown(event) {
      if (event.key !== "Enter" || !search.value.trim()) return;
      event.preventDefault();
      add(found()[0]?.name ?? search.value.trim());
    },
  });

  /** Whole names first, then those that start with the text, then those that hold it. */
  function found() {
    const text = search.value.trim().toLowerCase();
    const rank = (entry) => Math.max(...[entry.label, ...entry.synonyms].map((name) => {
      const lower = name.toLowerCase();
      return (lower === text) + lower.startsWith(text) + lower.includes(text);
    }));
    return text ? vocabulary.filter(rank).sort((a, b) => rank(b) - rank(a)).slice(0, MOST_MATCHES) : [];
  }

  function showMatches() {
    fill(matches, found().map(({ name }) => button(`+ ${label(name)}`, () => add(name))));
  }

  function add(name) {
    answers.set(name, true);
    search.value = "";
    edited();
  }

  function edited() {
    const remove = (name) => () => answers.delete(name) && edited();
    fill(chosen, [...answers].map(([name, has]) => {
      const text = has ? label(name) : `No ${label(name).toLowerCase()}`;
      return button(`${text} ×`, remove(name), { class: has ? "has" : "denied", "aria-label": `Remove ${text}` });
    }));
    showMatches();
    changed();
    if (matches.contains(document.activeElement) || document.activeElement === document.body) search.focus();
  }

  const reply = (name, has) => async () => {
    answers.set(name, has);
    edited();
    await submit();
    document.querySelector(".question button")?.focus({ preventScroll: true });
  };

  return {
    element: [
      el("div", { class: "field" },
        el("label", { for: search.id }, "Find a symptom"), search,
        el("small", {}, "Everyday and clinical words both work. Enter adds the first match.")),
      matches, chosen, error,
    ],
    read() {
      if (search.value.trim()) add(search.value.trim()); // typed but not added: never drop it
      return { json: { symptoms: having(true), absent: having(false) } };
    },
    async useExample(response) {
      const { symptoms, absent = [] } = await response.json();
      answers.clear();
      search.value = "";
      for (const name of [...symptoms, ...absent]) answers.set(name, symptoms.includes(name));
      edited();
    },
    errorSlot([list, index]) {
      const name = having(list === "symptoms")[index];
      if (name) error.append(el("strong", {}, `${label(name)}: `));
      return error;
    },
    followUp: ({ next_questions: names }) => names.length > 0 && [
      el("h3", {}, "Ask next"),
      names.map((name) => el("div", { class: "question", role: "group", "aria-label": label(name) },
        el("span", {}, `${label(name)}?`), button("Yes", reply(name, true)), button("No", reply(name, false)))),
    ],
  };
}
