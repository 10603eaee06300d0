"use strict";
// Plots and lanes over one time axis, with zoom and a cursor. Needs time.js and moving.css.

// Bars in order of their starts. Each is {start, end, tone, text}, and a tone names a colour of the page.
// One whose tone is "gap" is a thin line over the others.
class Bars {
  bars = [];
  starts = [];
  #reach = []; // the latest end so far, which finds the first bar in view
  open = []; // those that have not ended

  add(bar) {
    const index = latest(this.starts, bar.start) + 1;
    this.bars.splice(index, 0, bar);
    this.starts.splice(index, 0, bar.start);
    for (let each = index; each < this.bars.length; each++) {
      this.#reach[each] = Math.max(this.#reach[each - 1] ?? -Infinity, this.bars[each].end);
    }
  }

  between(from, to) {
    const near = this.bars.slice(latest(this.#reach, from - 1e-7) + 1, latest(this.starts, to) + 1);
    return [...near, ...this.open].filter((bar) => bar.end >= from && bar.start <= to);
  }
}

class TimePlots {
  #rows = new Set();
  #axis = element("canvas");
  #line = element("div", "cursor");
  #readout = element("span", "readout");
  #band = element("div", "band");
  redraw = eachFrame(() => this.#draw());

  constructor(container, time) {
    Object.assign(this, { container, time });
    const button = (text, title, onclick) => Object.assign(element("button", "", text), { title, onclick });
    const zoom = element("div", "zoom",
      button("+", "Zoom in (+, Ctrl and the wheel, or Shift and drag)", () => time.zoom(0.4)),
      button("−", "Zoom out (−)", () => time.zoom(2.5)),
      button("All", "Show all (0, or a double click)", () => time.show(time.start, time.end)));
    Object.assign(this.#axis, { tabIndex: 0, role: "slider", ariaLabel: "Time" });
    container.classList.add("time-plots");
    container.append(element("div", "row ruler", zoom, this.#axis, this.#readout), this.#line, this.#band);
    this.#band.hidden = true;
    time.on("view", this.redraw);
    time.on("cursor", () => this.#follow());
    new ResizeObserver(this.redraw).observe(container);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.redraw);
    this.#listen();
  }

  // A heading, under which rows can be added.
  group(title) {
    return this.container.appendChild(element("section", "", element("h2", "", title)));
  }

  lane(group, name, bars) {
    const reading = (time) => visible(bars.between(time, time).at(-1)?.text ?? "");
    return this.#add(group, name, "bars", reading, (canvas) => this.#drawBars(canvas, bars));
  }

  // `shade` is Bars to draw behind it.
  plot(group, name, steps, shade = new Bars()) {
    const draw = (canvas) => (steps.isText ? this.#drawText(canvas, steps) : this.#drawPlot(canvas, steps, shade));
    return this.#add(group, name, steps.isText ? "bars" : "plot", (time) => shown(steps.at(time)), draw);
  }

  key(event) {
    const time = this.time, far = event.shiftKey ? 10 : 1;
    const action = {
      ArrowLeft: () => time.step(-far), ArrowRight: () => time.step(far),
      Home: () => time.moveTo(time.start), End: () => time.moveTo(time.end),
      "+": () => time.zoom(0.4), "=": () => time.zoom(0.4), "-": () => time.zoom(2.5),
      0: () => time.show(time.start, time.end),
    }[event.key];
    if (!action || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  #add(group, name, kind, reading, draw) {
    const label = element("span", "label", visible(name)), canvas = element("canvas"), value = element("span", "value");
    const row = { label, canvas, value, reading, draw, element: element("div", `row ${kind}`, label, canvas, value) };
    label.title = label.textContent;
    row.remove = () => {
      this.#rows.delete(row);
      row.element.remove();
    };
    group.append(row.element);
    this.#rows.add(row);
    this.redraw();
    return row;
  }

  #x(time, width) {
    return ((time - this.time.from) / (this.time.to - this.time.from)) * width;
  }

  #listen() {
    const { container, time } = this;
    const timeAt = (event) => {
      const box = this.#axis.getBoundingClientRect();
      return time.from + ((event.clientX - box.left) / box.width) * (time.to - time.from);
    };
    container.addEventListener("keydown", (event) => event.target === this.#axis && this.key(event));
    container.addEventListener("dblclick", (event) => event.target.matches("canvas") && time.show(time.start, time.end));
    container.addEventListener("wheel", (event) => {
      if (!event.target.matches("canvas")) return;
      const across = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        const shift = (across / this.#axis.clientWidth) * (time.to - time.from);
        time.show(time.from + shift, time.to + shift);
      } else if (event.ctrlKey || event.metaKey || event.target === this.#axis) {
        time.zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 120), timeAt(event));
      } else return;
      event.preventDefault();
    }, { passive: false });
    container.addEventListener("pointerdown", (down) => {
      if (!down.target.matches("canvas") || down.button) return;
      const drag = new AbortController(), first = timeAt(down), options = { signal: drag.signal };
      const span = (event) => [Math.min(first, timeAt(event)), Math.max(first, timeAt(event))];
      const move = (event) => (down.shiftKey ? this.#place(this.#band, ...span(event)) : time.moveTo(timeAt(event)));
      const stop = (event) => {
        drag.abort();
        this.#band.hidden = true;
        if (down.shiftKey && event.type === "pointerup" && Math.abs(event.clientX - down.clientX) > 3) time.show(...span(event));
      };
      addEventListener("pointermove", move, options);
      addEventListener("pointerup", stop, options);
      addEventListener("pointercancel", stop, options);
      move(down);
    });
  }

  #place(marker, from, to) {
    const axis = this.#axis.getBoundingClientRect(), left = axis.left - this.container.getBoundingClientRect().left;
    const [first, last] = [from, to].map((each) => Math.max(0, Math.min(axis.width, this.#x(each, axis.width))));
    marker.hidden = to < this.time.from || from > this.time.to;
    marker.style.left = `${left + first}px`;
    marker.style.width = `${last - first}px`;
  }

  #follow() {
    const { cursor, start, end } = this.time;
    this.#place(this.#line, cursor, cursor);
    this.#readout.textContent = `${cursor.toFixed(3)} s`;
    Object.assign(this.#axis, { ariaValueNow: cursor, ariaValueMin: start, ariaValueMax: end });
    for (const row of this.#rows) {
      const text = row.reading(cursor);
      if (row.value.textContent !== text) row.value.title = row.value.textContent = text;
    }
  }

  #draw() {
    const { pen, width, height, colour } = brush(this.#axis), { from, to, start, end } = this.time;
    pen.textAlign = "center";
    pen.fillStyle = colour("faint");
    for (const mark of roundNumbers(from, to, width / 80)) {
      const x = this.#x(mark, width), half = pen.measureText(mark).width / 2;
      pen.fillRect(Math.round(x), height - 5, 1, 5);
      pen.fillText(mark, Math.max(half, Math.min(width - half, x)), height - 13);
    }
    if (to - from < end - start) { // where the view lies in the whole
      pen.fillStyle = colour("rule");
      pen.fillRect(0, 1, width, 3);
      pen.fillStyle = colour("ink0");
      pen.fillRect(((from - start) / (end - start)) * width, 1, Math.max(3, ((to - from) / (end - start)) * width), 3);
    }
    for (const row of this.#rows) row.draw(row.canvas);
    this.#follow();
  }

  #drawBars(canvas, bars) {
    const paint = brush(canvas), { pen, width, height, colour } = paint, seen = bars.between(this.time.from, this.time.to);
    const thick = seen.filter((bar) => bar.tone !== "gap");
    this.#fill(paint, thick, 2, height - 4);
    this.#fill(paint, seen.filter((bar) => bar.tone === "gap"), height - 4, 4);
    pen.fillStyle = colour("card");
    thick.forEach((bar, index) => {
      const left = Math.max(0, this.#x(bar.start, width)), end = Math.min(bar.end, thick[index + 1]?.start ?? Infinity);
      const room = Math.min(width, this.#x(end, width)) - left;
      if (room > 30 && pen.measureText(bar.text).width < room - 8) pen.fillText(visible(bar.text), left + 4, height / 2);
    });
  }

  // Failures go on top, so that none is lost among a thousand successes.
  #fill({ pen, width, colour }, bars, top, height) {
    const drawn = {};
    for (const bar of [...bars.filter((each) => each.tone !== "failed"), ...bars.filter((each) => each.tone === "failed")]) {
      const left = Math.max(0, Math.min(width - 2, Math.round(this.#x(bar.start, width))));
      const right = Math.max(left + 2, Math.min(width, Math.round(this.#x(bar.end, width)) - 1));
      if (right - left > 4) pen.clearRect(left - 1, top, right - left + 2, height); // so that one within another shows
      else if (right === drawn[bar.tone]) continue;
      drawn[bar.tone] = right;
      pen.fillStyle = colour(bar.tone);
      pen.fillRect(left, top, right - left, height);
    }
  }

  #drawText(canvas, { times, values }) {
    const between = (from, to) => {
      const found = [];
      for (let index = Math.max(0, latest(times, from)); times[index] <= to; index++) {
        const text = values[index], bar = { start: times[index], end: times[index + 1] ?? this.time.end, text };
        if (typeof text === "string") found.push({ ...bar, tone: `ink${[...text].reduce((sum, each) => sum + each.codePointAt(0), 0) % 6}` });
      }
      return found;
    };
    this.#drawBars(canvas, { between });
  }

  #drawPlot(canvas, steps, shade) {
    const paint = brush(canvas), { pen, width, height, colour } = paint, { from, to } = this.time, { times, values } = steps;
    pen.globalAlpha = 0.16;
    this.#fill(paint, shade.between(from, to), 0, height);
    const [low, high] = steps.range(from, to), line = [], gaps = [];
    const y = (value) => {
      const share = high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5 + (Math.sign(value - low) || 0);
      return Math.max(0, Math.min(height, height - 4 - share * (height - 8)));
    };
    // The steps within one column of pixels become one stroke over all their values, so no spike is lost.
    for (let index = Math.max(0, latest(times, from)), held = NaN; times[index] <= to; ) {
      const x = Math.max(0, Math.floor(this.#x(times[index], width)));
      let least = held === held ? held : Infinity, most = held === held ? held : -Infinity, hasGap = false;
      do {
        held = values[index++];
        if (held < least) least = held;
        if (held > most) most = held;
        hasGap ||= held !== held;
      } while (times[index] <= to && this.#x(times[index], width) < x + 1);
      const next = Math.floor(Math.min(width, this.#x(times[index] ?? this.time.end, width)));
      if (least <= most) line.push([x, y(most) - 0.6, 1.2, y(least) - y(most) + 1.2]);
      if (held === held && next > x + 1) line.push([x, y(held) - 0.6, next - x, 1.2]);
      if (hasGap) gaps.push([x, 0, held === held ? 1 : Math.max(1, next - x), height]);
    }
    pen.globalAlpha = 0.25;
    pen.fillStyle = colour("gap");
    for (const box of gaps) pen.fillRect(...box);
    pen.globalAlpha = 1;
    pen.fillStyle = colour("ink0");
    for (const box of line) pen.fillRect(...box);
    for (const [value, at] of low < high ? [[high, 8], [low, height - 7]] : []) {
      Object.assign(pen, { fillStyle: colour("well"), globalAlpha: 0.8 }).fillRect(0, at - 6, pen.measureText(value).width + 6, 12);
      Object.assign(pen, { fillStyle: colour("faint"), globalAlpha: 1 }).fillText(value, 3, at);
    }
  }
}
