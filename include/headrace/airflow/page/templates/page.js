// The page works without this script, which fits it to the Airflow UI around it.
const framed = window.parent !== window;

function followTheme() {
  const shell = window.parent.document.documentElement;
  const apply = () => {
    const dark = shell.classList.contains("dark");
    document.documentElement.style.colorScheme = dark ? "dark" : "light";
  };
  apply();
  new MutationObserver(apply).observe(shell, { attributeFilter: ["class"] });
}

function showTimesInAirflowsZone() {
  const timeZone = JSON.parse(localStorage.getItem("timezone")) ?? undefined;
  // Swedish dates are written as ISO ones, which is how Airflow shows them.
  const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  for (const element of document.querySelectorAll("time")) {
    const text = format.format(new Date(element.dateTime));
    element.title = `${text} (${format.resolvedOptions().timeZone})`;
    if (!element.classList.contains("relative")) element.textContent = text;
  }
}

// A plain link would open a second Airflow inside the frame, so Airflow's router gets the address.
function openInAirflow(event) {
  const link = event.target.closest("a[data-airflow]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  window.parent.history.pushState(null, "", link.href);
  window.parent.dispatchEvent(new PopStateEvent("popstate"));
}

if (framed) {
  followTheme();
  document.addEventListener("click", openInAirflow);
}
document.addEventListener("DOMContentLoaded", showTimesInAirflowsZone);
