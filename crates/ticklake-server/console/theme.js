// Light or dark: as the system has it, until the user chooses.

import { byId } from "./dom.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function followTheme(onChange) {
  const isDark = () => (localStorage.theme ? localStorage.theme === "dark" : systemIsDark.matches);
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    byId("theme").textContent = isDark() ? "Light theme" : "Dark theme";
    onChange();
  };
  byId("theme").addEventListener("click", () => {
    localStorage.theme = isDark() ? "light" : "dark";
    apply();
  });
  systemIsDark.addEventListener("change", apply);
  apply();
}
