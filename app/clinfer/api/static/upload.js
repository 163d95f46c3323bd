// Drag-and-drop for the tasks that read files, with their options built from the schema.
import { el, fill } from "./dom.js";
import { readFields, schemaField } from "./fields.js";

const SET_BY_THE_PAGE = ["model", "subject", "explain"];

export const uploadInput = (hint) => ({ task, schema, submit, changed }) => {
  const operation = schema.paths[`/predict/${task}`].post;
  const form = operation.requestBody.content["multipart/form-data"].schema;
  const options = new Map(operation.parameters
    .filter(({ name }) => !SET_BY_THE_PAGE.includes(name))
    .map(({ name, schema: property }) => [name, schemaField(`${task}-${name}`, property, false, changed)]));
  const names = el("span", { class: "files" });
  const picker = el("input", {
    type: "file", multiple: form.properties.file.type === "array",
    onchange: () => chooseAndSend([...picker.files]),
  });
  let files = [];

  function choose(chosen, query) {
    files = chosen;
    fill(names, files.length > 3 ? `${files.length} files` : files.map((file) => file.name).join(", "));
    // The last file's TR or page must not be applied to this one unasked.
    for (const [name, field] of options) field.write(query.get(name));
  }

  function chooseAndSend(chosen) {
    if (chosen.length === 0) return;
    choose(chosen, new Map(files.length > 0 ? [] : Object.entries(readFields(options))));
    picker.value = "";
    submit();
  }

  const zone = el("label", {
    class: "drop",
    ondragover: () => zone.classList.add("over"),
    ondragleave: () => zone.classList.remove("over"),
    ondrop(event) {
      zone.classList.remove("over");
      chooseAndSend([...event.dataTransfer.files]);
    },
  }, picker, el("strong", {}, "Drop a file here, or choose one"), el("small", {}, hint), names);

  return {
    element: [zone, el("div", { class: "fields" }, [...options.values()].map((field) => field.element))],
    read: () => ({ files, query: readFields(options) }),
    async useExample(response) {
      const name = response.headers.get("Content-Disposition").split('"')[1];
      const query = new URLSearchParams(response.headers.get("X-Example-Query") ?? "");
      choose([new File([await response.blob()], name)], query);
    },
    errorSlot: ([name]) => options.get(name)?.error,
  };
};
