// Grades by keyboard, and saves without leaving the page. The forms work without this too.
const forms = [...document.querySelectorAll(".gradable")];
// One grade is sent at a time, so that a quick correction cannot overtake it.
let saving = Promise.resolve();

async function save(form, grade) {
  const status = form.querySelector("[role=status]");
  const body = new URLSearchParams({ document: form.elements.document.value, grade });
  try {
    const reply = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/plain" } });
    if (!reply.ok) {
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      throw new Error((page.querySelector("[role=alert]") ?? page.body).textContent.trim());
    }
  } catch (error) {
    status.textContent = `Not saved: ${error.message}`;
    return;
  }
  status.textContent = "";
  for (const button of form.querySelectorAll("[aria-pressed]")) {
    button.setAttribute("aria-pressed", button.value === grade);
  }
}

for (const form of forms) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const grade = event.submitter.value;
    saving = saving.then(() => save(form, grade));
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const place = forms.indexOf(event.target.closest(".gradable"));
  if (event.key === "j") forms[place + 1]?.focus();
  if (event.key === "k") forms[Math.max(place - 1, 0)]?.focus();
  if (place < 0 || event.repeat || !/^[0-3x]$/.test(event.key)) return;
  const isTakenBack = event.key === "x";
  forms[place].querySelector(`button[value="${isTakenBack ? "" : event.key}"]`).click();
  if (!isTakenBack) forms[place + 1]?.focus();
});

// Leaving the page would drop the grades that still wait to be sent.
for (const link of document.querySelectorAll(".neighbours a")) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    saving.then(() => location.assign(link.href));
  });
}
