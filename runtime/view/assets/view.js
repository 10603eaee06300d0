"use strict";
// The page of a run. It reads the chapters of runtime/view/story.py, from itself or from the server.

const byId = (id) => document.getElementById(id);
const GROUPS = ["Formulas", "Guards", "Run", "Programs", "States", "Interrupts", "Cleanups", "Skills", "Actions"];
const MOST_CHOSEN = 10, MOST_LANES = 200, POLLING = 200;

const time = new Timebase(), violations = new Bars();
const plots = new TimePlots(byId("plots"), time), scene = new Scene(byId("scene"), time, violations);
const source = new Source(byId("source"));
const groups = new Map(GROUPS.map((name) => [name, plots.group(name)])), signalGroup = plots.group("Signals");
const run = {
  signals: new Map(), byWord: new Map(), lanes: new Map(), places: [], forms: [], truth: [], showsTruth: true, bodies: [], wanted: [],
  frames: { times: [], forms: [] }, messages: { times: [], lines: [] },
};
const plotted = new Set(), dismissed = new Set();
time.rows = [];

function read(chapter) {
  let moment = chapter.ticks?.start;
  for (const gap of chapter.ticks?.gaps ?? []) time.rows.push((moment += gap) / 1e6);
  for (const [name, stored] of Object.entries(chapter.signals)) signal(name).append(stored);
  for (const file of chapter.sources) source.add(...file);
  for (const [source, start, end, label, kind, called] of chapter.places) {
    run.places.push({ source, start, end, label, kind, action: kind === "Primitive" ? called : null });
  }
  for (const form of chapter.forms) run.forms.push(form);
  for (const [at, forms] of chapter.frames) {
    run.frames.times.push(at);
    run.frames.forms.push(forms);
  }
  for (const line of chapter.messages) {
    run.messages.times.push(line[0]);
    run.messages.lines.push(line);
  }
  run.truth = chapter.truth;
  for (const bars of run.lanes.values()) bars.open = [];
  for (const [group, name, start, end, tone, text] of [...chapter.bars, ...chapter.open].sort((a, b) => a[2] - b[2] || (b[3] ?? 1e99) - (a[3] ?? 1e99))) {
    const bar = { start, end: end ?? time.rows.at(-1), tone, text }, bars = lane(group, name);
    if (end === null) bars.open.push(bar);
    else bars.add(bar);
    if (group === "Formulas" || group === "Guards") violations.add(bar);
  }
}

function signal(name) {
  if (!run.signals.has(name)) {
    run.signals.set(name, new Steps());
    run.byWord.set(name.toLowerCase().replace(/^variable\./, "").replaceAll("_", "-"), name);
    choices.append(Object.assign(element("option"), { value: name }));
  }
  return run.signals.get(name);
}

function lane(group, name) {
  const key = `${group} ${name}`;
  if (!run.lanes.has(key)) {
    run.lanes.set(key, new Bars());
    if (run.lanes.size <= MOST_LANES) plots.lane(groups.get(group), name, run.lanes.get(key));
  }
  return run.lanes.get(key);
}

function plot(name) {
  if (plotted.has(name) || !run.signals.has(name)) return;
  plotted.add(name);
  const row = plots.plot(signalGroup, name, run.signals.get(name), violations);
  const onclick = () => {
    plotted.delete(name);
    dismissed.add(name);
    row.remove();
  };
  row.label.prepend(Object.assign(element("button", "", "×"), { title: "Remove this plot", onclick }));
}

// The signal that a word of a program names. A program does not see the true state.
function named(word) {
  const name = run.byWord.get(word.replaceAll("_", "-"));
  return name === "activity" || run.truth.includes(name) ? undefined : name;
}

// Plots what failed formulas read, then the commands, and what the programs that ran have read.
function choosePlots() {
  const words = source.blocksOf(run.places).flatMap((block) => block.lines.flatMap((line) => [...line.words]));
  const actions = new Set(run.places.map((place) => place.action));
  const commands = [...run.signals.keys()].filter((name) => /^command\..*\./.test(name) && actions.has(name.split(".")[1]));
  const varies = (name) => run.signals.get(name)?.times.length > 1;
  const likely = [...run.wanted.filter((name) => !name.includes(".size_")), ...commands, ...words.map(named).filter(varies)];
  const others = [...run.signals.keys()].filter((name) => varies(name) && !run.signals.get(name).isText);
  for (const name of [...likely, ...(run.places.length || !byId("follow") ? others : [])]) {
    if (plotted.size + dismissed.size < (likely.includes(name) ? MOST_CHOSEN : 3) && !dismissed.has(name)) plot(name);
  }
}

function refresh() {
  if (!time.rows.length) return;
  choosePlots();
  const bodies = [...bodiesIn(run.signals, run.showsTruth ? run.truth : [], !run.bodies.length), ...run.bodies];
  byId("scene").hidden = !bodies.length;
  scene.show(bodies);
  time.cover(time.rows[0], time.rows.at(-1));
}

function formsAt(cursor) {
  const stored = (run.frames.forms[latest(run.frames.times, cursor + 1e-7)] ?? []).map((number) => run.forms[number]);
  return stored.map(([number, depth, state, clock, position, values], index) => {
    const place = run.places[number], notes = Object.entries(values).map(([name, value]) => `${name} = ${value}`);
    const prefix = `command.${place.action}.`;
    for (const [name, steps] of place.action && state !== "suspended" && state !== "passed" ? run.signals : []) {
      if (name.startsWith(prefix)) notes.push(`${name.slice(prefix.length)} = ${shown(steps.at(cursor))}`);
    }
    // What only passed is underlined by its first word, so that it hides nothing that runs.
    const hasInner = state === "passed" || stored[index + 1]?.[1] > depth;
    const elapsed = state === "suspended" ? clock : Math.max(0, cursor - clock);
    const names = place.kind === "SkillCall" ? [] : Object.keys(values);
    return { place, depth, state, hasInner, elapsed, names, notes: [position, ...notes].filter(Boolean) };
  });
}

function follow() {
  const { cursor } = time, forms = formsAt(cursor), running = forms.filter((form) => form.state !== "passed");
  const bound = new Set(running.flatMap((form) => form.names.map((name) => name.toLowerCase()))); // these may hide sensors
  const reading = (word) => (bound.has(word) ? undefined : named(word) && shown(run.signals.get(named(word)).at(cursor)));
  source.light([...forms.filter((form) => form.state === "passed"), ...running], reading);
  byId("source").classList.toggle("folded", forms.length > 0 && !byId("whole").checked);
  source.reveal((running.find((form) => !form.hasInner) ?? forms.at(-1))?.place);
  const stack = running.map(({ place, depth, state, hasInner, elapsed, notes }) => {
    const label = element("span", hasInner && state === "running" ? "" : state, visible(place.label));
    const row = element("div", "", label, element("span", "comment", ` ${elapsed.toFixed(1)} s`));
    row.append(element("span", "values", visible(notes.join(", "))));
    row.style.paddingLeft = `${Math.min(depth, 16) * 0.7 + 2}ch`;
    return Object.assign(row, { onpointerdown: () => source.reveal(place, true) });
  });
  byId("stack").replaceChildren(...(stack.length ? stack : [element("span", "comment", "No form is running.")]));
  const variables = [...run.signals].filter(([name]) => name.startsWith("variable."));
  byId("variables").replaceChildren(...variables.map(([name, steps]) => element("div", "", `${visible(name.slice(9))} = ${shown(steps.at(cursor))}`)));
  const last = latest(run.messages.times, cursor + 1e-7);
  byId("messages").replaceChildren(...run.messages.lines.slice(Math.max(0, last - 3), last + 3).map(([at, tone, text]) => {
    const row = element("div", `${tone} ${at > cursor + 1e-7 ? "later" : ""}`, element("span", "comment", `${at.toFixed(2)} s `), visible(text));
    return Object.assign(row, { onpointerdown: () => time.moveTo(at) });
  }));
}

function toChange(direction) {
  const { times } = run.frames;
  time.moveTo(times[direction > 0 ? latest(times, time.cursor + 1e-7) + 1 : latest(times, time.cursor - 1e-7)] ?? time.cursor);
}

let playing = null;
function togglePlay() {
  if (!playing && time.cursor >= time.end) time.moveTo(time.start);
  const own = (playing = playing ? null : { at: time.cursor, cursor: time.cursor, then: performance.now() });
  byId("play").textContent = playing ? "Pause" : "Play";
  const advance = () => {
    if (!own || playing !== own) return;
    const now = performance.now();
    own.at = (own.cursor === time.cursor ? own.at : time.cursor) + (now - own.then) / 1000;
    time.moveTo(own.at);
    Object.assign(own, { cursor: time.cursor, then: now });
    if (own.at >= time.end) togglePlay();
    else requestAnimationFrame(advance);
  };
  advance();
}

async function poll() {
  const say = (tone, text) => byId("ending").replaceChildren(element("span", `badge ${tone}`, visible(text)));
  let count = 0, volume = null, isOurs = false;
  time.on("cursor", () => isOurs || (byId("follow").checked = time.cursor >= time.end));
  try {
    while (true) {
      const news = await (await fetch(`/chapters${location.search}&after=${count}`)).json();
      if ((volume ??= news.volume) !== news.volume) return location.reload();
      news.chapters.forEach(read);
      count += news.chapters.length;
      if (news.chapters.length) refresh();
      isOurs = true;
      if (byId("follow").checked && time.cursor !== time.end) time.moveTo(time.end);
      else if (news.chapters.length) follow();
      isOurs = false;
      if (news.lost) return say("failed", `No longer live: ${news.lost}`);
      say("held", "live");
      await new Promise((done) => setTimeout(done, POLLING));
    }
  } catch {
    say("failed", "No longer live: acl view has ended");
  }
}

async function open() {
  const data = await unpacked(byId("data").textContent);
  byId("data").remove();
  read(data.chapter);
  Object.assign(run, { wanted: data.plotted, showsTruth: data.showsTruth, bodies: data.bodies.map(storedBody) });
  refresh();
  const asked = /^#t=([\d.]+)$/.exec(location.hash);
  time.moveTo(Number(asked?.[1]) || (asked ? 0 : (data.focus ?? time.start)));
  follow();
}

const choices = Object.assign(element("datalist"), { id: "signals" });
const picker = Object.assign(element("input"), { placeholder: "Add a signal", ariaLabel: "Add a signal" });
picker.setAttribute("list", choices.id);
picker.onchange = () => {
  plot(run.signals.has(picker.value) ? picker.value : run.byWord.get(picker.value.toLowerCase().replaceAll("_", "-")));
  picker.value = "";
};
signalGroup.firstChild.append(picker, choices);
time.on("cursor", eachFrame(follow));
byId("whole").onchange = () => {
  follow();
  source.reveal(formsAt(time.cursor).find((form) => !form.hasInner)?.place, true);
};
byId("back").onclick = () => toChange(-1);
byId("forth").onclick = () => toChange(1);
byId("play").onclick = togglePlay;
addEventListener("keydown", (event) => {
  if (event.target === picker || (event.key === " " && event.target.matches("button, input, summary"))) return;
  const action = { " ": togglePlay, ",": () => toChange(-1), ".": () => toChange(1) }[event.key];
  if (!action) return plots.key(event);
  event.preventDefault();
  action();
});
const ready = byId("data") ? open() : poll();
