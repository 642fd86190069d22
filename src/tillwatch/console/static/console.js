// Keys and conveniences. Every page works without this file.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function moveInTable(step) {
  const links = all("tbody a.row").filter((link) => link.offsetParent);
  const at = links.indexOf(document.activeElement);
  links[Math.max(0, Math.min(links.length - 1, at + step))]?.focus();
}

document.addEventListener("keydown", (press) => {
  const field = press.target.closest("textarea, select, input:not([type=checkbox])");
  if (field && press.key === "Escape") field.blur();
  if (field && press.key === "Enter" && (press.ctrlKey || press.metaKey)) {
    field.form?.querySelector("[data-default]")?.click();
  }
  if (field || press.ctrlKey || press.metaKey || press.altKey) return;
  if (press.key === "j" || press.key === "k") return moveInTable(press.key === "j" ? 1 : -1);
  const target = all("[data-key]").find((one) => one.dataset.key === press.key);
  // A key that is held down must not judge the next review as well.
  if (!target || press.repeat) return;
  press.preventDefault();
  if (target.matches("input, textarea")) target.focus();
  else target.click();
});

// A second press would come back as a conflict with one's own change.
document.addEventListener("submit", (submit) => {
  if (submit.target.ariaBusy) submit.preventDefault();
  submit.target.ariaBusy = "true";
});
addEventListener("pageshow", () => all("form").forEach((form) => (form.ariaBusy = null)));

for (const form of all("form.ring")) {
  const count = () => {
    for (const output of all("[data-count]", form)) {
      const ticked = all(`[name=${output.dataset.count}]:checked`, form);
      output.textContent = `(${ticked.length})`;
    }
  };
  form.addEventListener("change", count);
  count();
}

for (const builder of all(".builder")) {
  const [name, sign, value] = all("input, select", builder);
  const condition = builder.closest("form").elements.when;
  builder.hidden = false;
  value.addEventListener("keydown", (press) => {
    if (press.key !== "Enter") return;
    press.preventDefault();
    builder.querySelector("button").click();
  });
  builder.querySelector("button").addEventListener("click", () => {
    if (!name.value) return name.focus();
    const isText = all("option[data-text]", name.list).some((one) => one.value === name.value);
    const text = sign.value === "ILIKE" ? `%${value.value}%` : value.value;
    const operand = isText ? `'${text.replaceAll("'", "''")}'` : text;
    const term = `${name.value} ${sign.value}${sign.value.startsWith("IS") ? "" : ` ${operand}`}`;
    const before = condition.value.trim();
    condition.value = !before ? term : `${/\bOR\b/i.test(before) ? `(${before})` : before} AND ${term}`;
    name.value = value.value = "";
    name.focus();
  });
}

// Said before a password is typed. The server would refuse it only afterwards.
if (!isSecureContext) {
  all(".insecure").forEach((notice) => (notice.hidden = false));
  all("[type=password]").forEach((field) => (field.disabled = true));
}
