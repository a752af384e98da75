"use strict";

const NARROW = 560;
const NARROW_LABELS = 96;

// A grid's cells are many, so they carry places in lists, not their own text and address.
function describe(datum, params) {
  if (datum === undefined || datum === null) return {};
  if (datum.column === undefined || params.periods === undefined) return datum;
  const period = params.periods[datum.column];
  const known = datum.value !== null;
  const figure = datum.status
    ? [known && `PSI ${datum.value.toFixed(3)}`, params.verdicts[datum.grade]]
    : [known ? `${(datum.value * 100).toFixed(1)}%` : "no data"];
  return {
    tip: [params.row_names[datum.row], params.period_names[datum.column], ...figure].filter(Boolean).join(" · "),
    href: `${params.row_links[datum.row]}&period=${period}`,
  };
}

function showTip(event, text) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${event.clientY - tip.offsetHeight - 8}px`;
}

// Vega's axis labels take no pointer unless told to, which Vega-Lite has no word for.
function withLiveRowNames(vega) {
  for (const axis of vega.axes ?? []) {
    if (axis.scale === "y" && axis.encode?.labels) Object.assign(axis.encode.labels, { interactive: true, name: "row_name" });
  }
  return vega;
}

async function draw(chart, spec, params) {
  // With `ast`, Vega interprets its expressions, so the page need not allow eval.
  const options = { ast: true, renderer: "svg", actions: false, tooltip: false, defaultStyle: false };
  const given = Object.entries(params).map(([name, value]) => ({ name, value }));
  const patch = params.row_names && withLiveRowNames;
  const drawn = await vegaEmbed(chart, { ...spec, params: given }, { ...options, patch });
  const under = (item) =>
    item?.mark?.name === "row_name"
      ? { tip: params.row_names[item.datum.value], href: params.row_links?.[item.datum.value] }
      : describe(item?.datum, params);
  drawn.view.addEventListener("pointermove", (event, item) => {
    const { tip, href } = under(item);
    chart.style.cursor = href ? "pointer" : "";
    showTip(event, tip);
  });
  drawn.view.addEventListener("click", (event, item) => {
    const { href } = under(item);
    if (href) goTo(href);
  });
  chart.addEventListener("pointerleave", (event) => showTip(event, ""));
  return drawn;
}

// A grid with more periods than can be read at this width shows the latest, and steps through them.
async function drawInSteps(chart, spec, params, fit) {
  const count = params.periods.length;
  const [earlier, later] = [["←", "Earlier periods"], ["→", "Later periods"]].map(([textContent, ariaLabel]) =>
    element("button", { className: "quiet", textContent, ariaLabel }),
  );
  const span = element("span", {});
  const steps = element("p", { className: "steps note" });
  steps.append(earlier, span, later);
  chart.before(steps);
  let drawn, end;
  const show = async (last) => {
    end = Math.min(count, Math.max(fit, last));
    earlier.disabled = end === fit;
    later.disabled = end === count;
    span.textContent = `${params.column_names[end - fit]} to ${params.column_names[end - 1]}`;
    const cells = spec.datasets.cells.filter(({ column }) => column >= end - fit && column < end);
    drawn?.finalize();
    drawn = await draw(chart, { ...spec, datasets: { cells } }, params);
  };
  earlier.addEventListener("click", () => show(end - fit));
  later.addEventListener("click", () => show(end + fit));
  await show(count);
}

function drawToFit(chart, spec) {
  const params = Object.fromEntries(spec.params.map(({ name, value }) => [name, value]));
  const isNarrow = chart.clientWidth < NARROW;
  if (isNarrow && params.periods) params.label_width = NARROW_LABELS;
  const cell = isNarrow && params.show_figures ? 52 : 11 + 5 * isNarrow;
  const fit = Math.max(1, Math.floor((chart.clientWidth - params.label_width - 20) / cell));
  return params.periods?.length > fit ? drawInSteps(chart, spec, params, fit) : draw(chart, spec, params);
}

async function drawCharts() {
  const charts = [...document.querySelectorAll(".chart")].map((chart) => {
    const spec = JSON.parse(chart.firstElementChild.textContent);
    chart.style.minHeight = `${spec.height}px`;
    return [chart, spec];
  });
  for (const [chart, spec] of charts) {
    try {
      await drawToFit(chart, spec);
    } catch (error) {
      chart.textContent = "This chart could not be drawn. Its figures are in the CSV.";
      console.error(error);
    }
    // Lets the browser show each chart while the next is drawn.
    await new Promise((resume) => setTimeout(resume));
  }
  // Charts above the target have grown since the browser scrolled to it.
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  document.body.dataset.drawn = performance.now();
}

drawCharts();
