// An exchange opens at its first highlight, and a button leads to the others.
const highlights = [...document.querySelectorAll(".blocks mark")];
if (highlights.length) {
  let current = 0;
  const show = () => highlights[current].scrollIntoView({ block: "center" });
  const returning = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (!returning && highlights[0].getBoundingClientRect().bottom > innerHeight) show();

  const next = document.getElementById("next-highlight");
  next.hidden = highlights.length < 2;
  next.addEventListener("click", () => {
    highlights[current].classList.remove("current");
    current = (current + 1) % highlights.length;
    highlights[current].classList.add("current");
    show();
  });
}
