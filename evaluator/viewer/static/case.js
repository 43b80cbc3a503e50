// Grades by keyboard, and saves without leaving the page. The forms work without this too.
const forms = [...document.querySelectorAll(".gradable")];
const unsaved = document.querySelector("#unsaved");
const statusOf = (form) => form.querySelector("[role=status]");
const failed = () => forms.find((form) => statusOf(form).textContent);
// One grade is sent at a time, so that a quick correction cannot overtake it.
let saving = Promise.resolve();
let waiting = 0;
let isLeaving = false;

// Show what the file has now. A grade may have changed other rows, and so may another viewer.
function show(form, fresh) {
  const hadFocus = form.contains(document.activeElement);
  const parts = fresh.querySelectorAll("[data-saved]");
  form.querySelectorAll("[data-saved]").forEach((part, place) => {
    if (part.innerHTML !== parts[place].innerHTML) part.innerHTML = parts[place].innerHTML;
  });
  if (hadFocus && !form.contains(document.activeElement)) form.focus();
}

async function save(form, body) {
  body.set("seen", form.elements.seen.value);
  const { page, fault } = await sendGrade(form, body);
  statusOf(form).textContent = fault;
  for (const fresh of fault ? [] : page.querySelectorAll(".gradable")) {
    const own = forms.find((each) => each.elements.document.value === fresh.elements.document.value);
    if (own) show(own, fresh);
    if (own === form) statusOf(form).textContent = statusOf(fresh).textContent;
  }
  if (!failed()) unsaved.hidden = true;
}

function queue(job) {
  waiting += 1;
  saving = saving.then(job).finally(() => (waiting -= 1));
}

for (const form of forms) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form, event.submitter));
    queue(() => save(form, body));
  });
  // Whether it is another page is saved with the grade.
  form.addEventListener("change", () => {
    const body = new URLSearchParams(new FormData(form));
    queue(() => {
      body.set("grade", form.elements.seen.value);
      return save(form, body);
    });
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const place = forms.indexOf(event.target.closest(".gradable"));
  if (event.key === "j") forms[place + 1]?.focus();
  if (event.key === "k") forms[Math.max(place - 1, 0)]?.focus();
  if (place < 0 || event.repeat) return;
  if (event.key === "o") forms[place].elements.other?.click();
  if (!/^[0-3x]$/.test(event.key)) return;
  const isTakenBack = event.key === "x";
  forms[place].querySelector(`button[value="${isTakenBack ? "" : event.key}"]`).click();
  if (!isTakenBack) forms[place + 1]?.focus();
});

// Leaving the page would drop the grades that wait to be sent, or that were refused.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  isLeaving = Boolean(unsaved?.contains(link));
  if (isLeaving || !(waiting || failed())) return;
  event.preventDefault();
  while (waiting) await saving;
  if (!failed()) return location.assign(link.href);
  unsaved.querySelector("a").href = link.href;
  unsaved.hidden = false;
  failed().focus();
});
addEventListener("beforeunload", (event) => !isLeaving && (waiting || failed()) && event.preventDefault());
