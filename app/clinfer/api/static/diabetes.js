// The diabetes form, built from the request's schema.
import { button, el } from "./dom.js";
import { readFields, schemaField } from "./fields.js";

const ALWAYS_SHOWN = 5; // age, sex, and BMI or height and weight

export function diabetesInput({ schema, changed }) {
  const person = schema.components.schemas.Person;
  const fields = new Map(Object.entries(person.properties).map(([name, property]) =>
    [name, schemaField(`diabetes-${name}`, property, person.required.includes(name), changed)]));
  const elements = [...fields.values()].map((field) => field.element);
  const more = el("details", {},
    el("summary", {}, "More indicators, if known"),
    el("div", { class: "fields" }, elements.slice(ALWAYS_SHOWN)));

  function reveal(field) {
    more.open ||= more.contains(field.element);
    return field;
  }

  return {
    element: [
      el("p", {}, person.description),
      el("div", { class: "fields" }, elements.slice(0, ALWAYS_SHOWN)),
      more,
    ],
    read: () => ({ json: readFields(fields) }),
    async useExample(response) {
      const example = await response.json();
      for (const [name, field] of fields) field.write(example[name]);
      for (const name of Object.keys(example)) reveal(fields.get(name));
    },
    shownValue: (name) => fields.get(name).shown().toLowerCase(),
    errorSlot: ([name]) => fields.has(name) && reveal(fields.get(name)).error,
    followUp: ({ most_useful_missing: names }) => names.length > 0 && [
      el("h3", {}, "What would help most"),
      el("div", { class: "chips" }, names.map((name) => fields.get(name)).map((field) =>
        button(field.title, () => reveal(field).control.focus()))),
    ],
  };
}
