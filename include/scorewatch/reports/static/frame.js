"use strict";

// Airflow marks dark mode on its own document, and remembers the choice for a page opened alone.
function followTheme() {
  const root = document.documentElement;
  if (window.frameElement === null) {
    const chosen = localStorage.getItem("theme");
    if (chosen === "dark" || chosen === "light") root.classList.add(chosen);
    return;
  }
  const airflow = window.parent.document.documentElement;
  const copy = () => {
    root.className = `framed ${airflow.classList.contains("dark") ? "dark" : "light"}`;
  };
  new MutationObserver(copy).observe(airflow, { attributeFilter: ["class"] });
  copy();
}

// Inside Airflow, its address names the view, and its history is the only one: a frame's own
// entries would be lost with the frame on a reload, and Back would then stick on them.
const home = document.currentScript.dataset.home;
const frame = window.frameElement;
const viewAt = ({ pathname, search, hash }) => pathname + search + hash;
const airflowAddress = () => viewAt(parent.location).match(/^(.*?\/plugin\/scorewatch(-model)?)(.*)$/);

function goTo(href) {
  if (frame === null || !airflowAddress()) return location.assign(href);
  frame.dataset.next = viewAt(new URL(href, location));
  location.replace(href);
}

function followAirflow() {
  const [, base, isTab] = airflowAddress();
  const entry = isTab ? frame.src : home;
  const wanted = () => (airflowAddress()[3].startsWith(home) ? airflowAddress()[3] : null);
  const isFirst = !frame.dataset.visited;
  frame.dataset.visited = true;
  // After a reload, Airflow opens a DAG's tab at its entry, whatever the address says.
  if (isFirst && wanted() && wanted() !== viewAt(location)) return location.replace(wanted());

  let shown;
  const record = () => {
    const isStep = frame.dataset.next === viewAt(location) && wanted() !== viewAt(location);
    delete frame.dataset.next;
    shown = viewAt(location);
    parent.history[isStep ? "pushState" : "replaceState"](parent.history.state, "", base + shown);
  };
  record();
  addEventListener("hashchange", record);
  // Airflow's router changes the address without any event.
  setInterval(() => {
    if (airflowAddress()?.[1] !== base || wanted() === shown) return;
    shown = wanted();
    if (shown === null && entry === viewAt(location)) record();
    else location.replace(shown ?? entry);
  }, 100);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.defaultPrevented);
    if (!(link && isPlain && link.pathname.startsWith(home))) return;
    event.preventDefault();
    goTo(link.href);
  });
  addEventListener("submit", (event) => {
    if (event.target.method !== "get") return;
    event.preventDefault();
    goTo(`${event.target.action}?${new URLSearchParams(new FormData(event.target))}`);
  });
}

followTheme();
if (frame !== null && airflowAddress()) followAirflow();
