// A labelled form field for one property of a JSON schema.
import { el, words } from "./dom.js";

export function schemaField(id, property, required, oninput) {
  const kind = property.anyOf?.find(({ type }) => type !== "null") ?? property;
  const choices = kind.type === "boolean"
    ? [["true", "Yes"], ["false", "No"]]
    : kind.enum?.map((value) => [value, words(value)]);
  const shared = { id, oninput, required, "aria-describedby": `${id}-hint ${id}-error` };
  const control = choices
    ? el("select", shared,
      el("option", { value: "" }, required ? "Choose" : "Not known"),
      choices.map(([value, text]) => el("option", { value }, text)))
    : el("input", { ...shared, inputmode: "decimal" });
  const error = el("div", { class: "error", id: `${id}-error` });

  /** What is no number goes as text, so that the service says what is wrong with it. */
  function read() {
    const text = control.value.trim();
    if (text === "") return undefined;
    if (kind.type === "boolean") return text === "true";
    return /^-?\d+([.,]\d+)?$/.test(text) ? Number(text.replace(",", ".")) : text;
  }

  return {
    element: el("div", { class: "field" },
      el("label", { for: id }, words(property.title)), control,
      el("small", { id: `${id}-hint` }, property.description), error),
    title: property.title,
    control,
    error,
    read,
    shown: () => control.selectedOptions?.[0].text ?? control.value,
    write: (value) => (control.value = value ?? ""),
  };
}

/** The fields' values, without those left empty. */
export const readFields = (fields) => Object.fromEntries(
  [...fields].map(([name, field]) => [name, field.read()]).filter(([, value]) => value !== undefined));
