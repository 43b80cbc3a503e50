// An exchange opens at its first mark, and a button leads to the others.
const marks = [...document.querySelectorAll(".blocks mark")];
if (marks.length) {
  let current = 0;
  const show = () => marks[current].scrollIntoView({ block: "center" });
  const returning = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (!returning && marks[0].getBoundingClientRect().bottom > innerHeight) show();

  const next = document.getElementById("next-mark");
  next.hidden = marks.length < 2;
  next.addEventListener("click", () => {
    marks[current].classList.remove("current");
    current = (current + 1) % marks.length;
    marks[current].classList.add("current");
    show();
  });
}
