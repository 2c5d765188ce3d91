// Shortcuts only: every page works without this script.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    else return;
  } else if (event.key === "/") {
    const box = document.querySelector("#search input");
    box.focus();
    box.select();
  } else if (event.key === "j" || event.key === "k") {
    const steps = [...document.querySelectorAll(".step")].filter(
      (step) => !step.closest("details:not([open])"),
    );
    const next = steps[steps.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1)];
    next?.focus({ preventScroll: true });
    next?.closest("article, li").scrollIntoView({ block: "nearest" });
  } else return;
  event.preventDefault();
});
