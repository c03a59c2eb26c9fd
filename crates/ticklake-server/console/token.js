// The server's token. It lives as long as the tab, and is never put in an address or a snippet.

import { byId } from "./dom.js";

export const token = () => sessionStorage.getItem("token") ?? "";

export function askForToken(complaint) {
  byId("token-error").textContent = complaint;
  byId("token").value = token();
  if (!byId("token-dialog").open) byId("token-dialog").showModal();
  byId("token").select();
}

export function followToken(onChange) {
  byId("token-open").addEventListener("click", () => askForToken(""));
  byId("token-dialog").addEventListener("submit", ({ submitter }) => {
    if (submitter.value !== "save") return;
    sessionStorage.setItem("token", byId("token").value.trim());
    onChange();
  });
}
