"use strict";
// What the moving parts of a page share: the cursor, the span in view, and signals that change in steps.

function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Characters that would hide or reorder text are spelt out.
function visible(text) {
  const unseen = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
  return String(text).replace(unseen, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function shown(value) {
  if (value === undefined || Number.isNaN(value)) return "missing";
  return typeof value === "string" ? visible(value) : String(value).replace("Infinity", "inf");
}

// The position of the last of some rising times that is not after this one, or -1.
function latest(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

// Round numbers from `low` to `high`, about `count` of them.
function roundNumbers(low, high, count) {
  const rough = (high - low) / Math.max(1, count), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((each) => each * power >= rough) ?? 10), first = Math.ceil(low / step);
  const length = Math.min(100, Math.floor(high / step) - first + 1) || 0;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(14)));
}

// Reads what `packed` in qsl/report/packing.py wrote.
async function unpacked(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// Has `draw` called at most once a frame, however often it is asked for.
function eachFrame(draw) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      draw();
    });
  };
}

// A blank canvas, in the page's pixels and colours.
function brush(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight, style = getComputedStyle(canvas);
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d"), colours = {};
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height, colour: (name) => (colours[name] ??= style.getPropertyValue(`--${name}`)) };
}

// Each value holds until the next. A missing one is NaN.
// Where rows were thinned, a step stands for all values from its own to its `highs`, and may be among the `holes`.
class Steps {
  times = [];
  values = [];
  highs = [];
  holes = new Set();
  isText = false;
  #microseconds = 0;

  constructor(stored) {
    if (stored) this.append(stored);
  }

  // Takes what `steps` in qsl/report/packing.py gave.
  append({ start, gaps, values, highs, holes = [] }) {
    const read = (value) => (value === null ? NaN : Array.isArray(value) ? value[0] * Infinity : value);
    this.#microseconds = start;
    for (const index of holes) this.holes.add(this.times.length + index);
    values.forEach((value, index) => {
      this.times.push((this.#microseconds += gaps[index]) / 1e6);
      this.values.push(read(value));
      this.highs.push(read(highs?.[index] ?? value));
      this.isText ||= typeof value === "string";
    });
  }

  at(time) {
    return this.values[latest(this.times, time)] ?? NaN;
  }

  reading(time) {
    const index = latest(this.times, time), low = this.values[index], high = this.highs[index];
    if (low === undefined || low !== low) return shown(low);
    return shown(low) + (high === low ? "" : ` to ${shown(high)}`) + (this.holes.has(index) ? ", partly missing" : "");
  }

  // The least and the greatest finite value that it has between two times.
  range(from = -Infinity, to = Infinity) {
    let low = Infinity, high = -Infinity;
    for (let index = Math.max(0, latest(this.times, from)), last = latest(this.times, to); index <= last; index++) {
      for (let side = 0; side < 2; side++) {
        const value = (side ? this.highs : this.values)[index];
        if (!Number.isFinite(value)) continue;
        if (value < low) low = value;
        if (value > high) high = value;
      }
    }
    return [low, high];
  }
}

// It sends "cursor" when that moves, and "view" when the span in view or the data change.
class Timebase extends EventTarget {
  start = 0;
  end = 0;
  from = 0;
  to = 0;
  cursor = 0;
  rows = null; // if given, the times on which the cursor rests
  finest = 0; // of the marks on its axis
  label = (time) => `${time.toFixed(3)} s`;

  on(kinds, listener) {
    for (const kind of kinds.split(" ")) this.addEventListener(kind, listener);
  }

  cover(start, end) {
    const isWhole = this.from <= this.start && this.to >= this.end;
    Object.assign(this, { start, end });
    this.show(...(isWhole ? [start, end] : [this.from, this.to]));
  }

  show(from, to) {
    const whole = Math.max(this.end - this.start, 1e-3), span = Math.min(whole, Math.max(to - from, 1e-3));
    this.from = Math.max(this.start, Math.min(from, this.end - span));
    this.to = span === whole ? Math.max(this.end, this.from + span) : this.from + span;
    this.dispatchEvent(new Event("view"));
  }

  zoom(factor, about = Math.min(this.to, Math.max(this.from, this.cursor))) {
    this.show(about - (about - this.from) * factor, about + (this.to - about) * factor);
  }

  // The view follows.
  moveTo(time) {
    const within = Math.min(this.end, Math.max(this.start, time));
    this.cursor = this.rows?.[latest(this.rows, within + 1e-7)] ?? within;
    const beyond = within - Math.min(this.to, Math.max(this.from, within));
    if (beyond) this.show(this.from + beyond, this.to + beyond);
    this.dispatchEvent(new Event("cursor"));
  }

  step(count) {
    if (!this.rows) return this.moveTo(this.cursor + (count * (this.to - this.from)) / 500);
    this.moveTo(this.rows[Math.max(0, Math.min(this.rows.length - 1, latest(this.rows, this.cursor) + count))]);
  }
}
