// Talks to the service. The API key lives in this variable, and nowhere else.
import { el, fill } from "./dom.js";

export const base = new URL(".", location.href);
export let apiKey = "";

const headers = () => (apiKey ? { "X-API-Key": apiKey } : {});

export const get = (path) => fetch(new URL(path, base), { headers: headers(), cache: "no-store" });

export const getJson = async (path) => (await get(path)).json();

/** The JSON at `path`. While the service refuses, `container` asks for a key. */
export async function signIn(container, path) {
  for (let tries = 0; ; tries++) {
    const response = await get(path);
    if (response.status !== 401) return response.json();
    apiKey = await askForKey(container, tries > 0);
  }
}

function askForKey(container, refused) {
  return new Promise((resolve) => {
    const input = el("input", {
      id: "api-key", type: "password", autocomplete: "off", required: true, pattern: "\\s*[!-~]+\\s*",
    });
    const onsubmit = (event) => {
      event.preventDefault();
      resolve(input.value.trim());
    };
    fill(container, el("form", { class: "card wrapper sign-in", onsubmit },
      el("p", {}, "This service needs an API key. It is kept only until you leave the page."),
      el("label", { for: "api-key" }, "API key "), input, " ",
      el("button", { class: "primary btn" }, "Continue"),
      refused && el("p", { class: "error", role: "alert" }, "That key was refused.")));
    input.focus();
  });
}

export function predictUrl(task, query) {
  const url = new URL(`predict/${task}`, base);
  url.search = new URLSearchParams(query);
  return url;
}

/** Resolves to {answer} or {problem}. It is no fetch, because that reports no upload progress. */
export function post(url, { json, files }, onProgress, signal) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", url);
    request.responseType = "json";
    for (const [name, value] of Object.entries(headers())) request.setRequestHeader(name, value);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => {
      const lost = { detail: "The service did not answer. Try again.", errors: [] };
      const body = request.response;
      resolve(request.status === 200 && body ? { answer: body } : { problem: body?.errors ? body : lost });
    };
    signal.addEventListener("abort", () => request.abort());
    if (json) request.setRequestHeader("Content-Type", "application/json");
    request.send(json ? JSON.stringify(json) : asForm(files));
  });
}

function asForm(files) {
  const form = new FormData();
  for (const file of files) form.append("file", file, "upload"); // a file's name can be a patient's
  return form;
}

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curlCommand(url, { json, files }) {
  const field = (file) => `file=@"./${file.name.replace(/["\\]/g, "\\$&")}"`;
  const parts = [
    `curl ${shellWord(url.href)}`,
    ...(apiKey ? ['-H "X-API-Key: $CLINFER_API_KEY"'] : []),
    ...(json
      ? ["-H 'Content-Type: application/json'", `-d ${shellWord(JSON.stringify(json))}`]
      : files.map((file) => `-F ${shellWord(field(file))}`)),
  ];
  return parts.join(" \\\n  ");
}
