"use strict";
// A verdict's figures, from what qsl/report/figures.py gave. They are drawn when their <details> first opens.

const LANE_STATES = [
  null,
  { tone: "true", reading: "true" },
  { tone: "false", reading: "false" },
  { tone: "mixed", reading: "true and false" },
  { tone: "missing", reading: "unknown" },
];

// `describe` gives the bars for a value.
function barsOf(stored, end, describe) {
  const { times, values } = new Steps(stored), bars = new Bars();
  values.forEach((value, index) => {
    for (const bar of describe(value)) bars.add({ start: times[index], end: times[index + 1] ?? end, text: "", ...bar });
  });
  return bars;
}

function laneBars(flags) {
  if (LANE_STATES[flags]) return [LANE_STATES[flags]];
  const known = LANE_STATES[flags & 3];
  return [known, { tone: "gap", reading: `${known.reading}, partly unknown` }];
}

function drawFigures(container, data) {
  const time = new Timebase(), { moment, end } = data;
  if (!data.isTimed) Object.assign(time, { label: (row) => `row ${Math.floor(row)}`, finest: 1 });
  time.cover(data.start, end);
  time.moveTo(moment?.at ?? data.start);
  const violations = barsOf(data.violations, end, (isSet) => (isSet ? [{ tone: "failed", reading: "violated" }] : []));
  if (data.scene) drawScene(container.appendChild(element("figure")), data.scene, time, violations);
  const plots = new TimePlots(container.appendChild(element("div")), time), group = plots.group("");
  if (moment) {
    plots.button(moment.title, "Go there, and zoom in", () => {
      time.show(...moment.near);
      time.moveTo(moment.at);
    });
  }
  if (violations.bars.length) plots.lane(group, "violations", violations).label.classList.add("wrong");
  for (const { depth, text, flags } of data.lanes) {
    plots.lane(group, text, barsOf(flags, end, laneBars)).label.prepend(element("span", "indent", "│ ".repeat(Math.min(depth, 10))));
  }
  const mark = moment && { time: moment.at, tone: data.holds ? "held" : "failed" };
  for (const { names, series, limits } of data.charts) {
    plots.chart(group, names, series.map((each) => new Steps(each)), { shade: violations, limits, mark });
  }
  container.append(figureKey(data));
}

function drawScene(figure, { bodies, crowds, leftOut, frame, elsewhere }, time, violations) {
  const caption = [
    `From above${frame ? `, in the frame ${frame}` : ""}, at the cursor. Paths are red in violations.`,
    crowds.length && "Other entries are grey, and drawn only near the marked moment.",
    leftOut && `${leftOut} more objects are not drawn.`,
    elsewhere.length && `Not known to be in this frame, and so not drawn: ${elsewhere.join(", ")}.`,
  ];
  const scene = new Scene(figure.appendChild(element("div")), time, violations);
  scene.show(bodies.map(storedBody), crowds);
  figure.append(element("figcaption", "", visible(caption.filter(Boolean).join(" "))));
}

function figureKey({ origin, isThinned, leftOut }) {
  const remarks = Object.entries(leftOut).filter(([, count]) => count).map(([what, count]) => `${count} more ${what} are not drawn.`);
  if (origin) remarks.push(`Seconds after ${origin}.`);
  if (isThinned) remarks.push("Away from the marked moment, values are ranges over several rows.");
  const swatches = Object.entries({ true: "true", false: "false", mixed: "both", gap: "unknown", wrong: "violation" });
  return element("p", "key", "Drag to move the cursor, Shift-drag to zoom. ", remarks.join(" "),
    ...swatches.map(([tone, meaning]) => element("span", "", element("i", tone), meaning)));
}

async function openFigures(details) {
  const container = details.querySelector("[data-figures]"), text = container?.dataset.figures;
  if (!text || !details.open) return;
  delete container.dataset.figures;
  const data = await unpacked(text);
  container.replaceChildren();
  drawFigures(container, data);
}

document.addEventListener("toggle", (event) => openFigures(event.target), true);
document.querySelectorAll("details[open]").forEach(openFigures);
