// Swagger UI, with the API key already entered if the service asks for one.
import { apiKey, base, signIn } from "./client.js";

const spec = await signIn(document.querySelector("main"), "openapi.json");
spec.servers = [{ url: base.href.replace(/\/$/, "") }];
const ui = window.SwaggerUIBundle({
  spec,
  dom_id: "#swagger-ui",
  validatorUrl: null,
  tryItOutEnabled: true,
  onComplete: () => apiKey && ui.preauthorizeApiKey("ApiKey", apiKey),
});
