"use strict";
// Plots and lanes over one time axis, with zoom and a cursor. Needs time.js and plots.css.

// Bars in order of their starts. Each is {start, end, tone, text}, and a tone names a colour of the page.
// It may have a `reading`, to show under the cursor in place of its text.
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
  #buttons = element("div", "zoom");
  redraw = eachFrame(() => this.#draw());

  constructor(container, time) {
    Object.assign(this, { container, time });
    this.button("+", "Zoom in (+, Ctrl and the wheel, or Shift and drag)", () => time.zoom(0.4));
    this.button("−", "Zoom out (−)", () => time.zoom(2.5));
    this.button("All", "Show all (0, or a double click)", () => time.show(time.start, time.end));
    Object.assign(this.#axis, { tabIndex: 0, role: "slider", ariaLabel: "Time" });
    container.classList.add("time-plots");
    container.append(element("div", "row ruler", this.#buttons, this.#axis, this.#readout), this.#line, this.#band);
    this.#band.hidden = true;
    time.on("view", this.redraw);
    time.on("cursor", () => this.#follow());
    new ResizeObserver(this.redraw).observe(container);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.redraw);
    this.#listen();
  }

  button(text, title, onclick) {
    this.#buttons.append(Object.assign(element("button", "", text), { title, onclick }));
  }

  // A heading, under which rows can be added.
  group(title) {
    return this.container.appendChild(element("section", "", element("h2", "", title)));
  }

  lane(group, name, bars) {
    const reading = (time) => {
      const bar = bars.between(time, time).findLast((each) => each.reading === undefined || each.end > time || each.start === time || time >= this.time.end);
      return visible(bar?.reading ?? bar?.text ?? "");
    };
    return this.#add(group, name, "bars", reading, (canvas) => this.#drawBars(canvas, bars));
  }

  // `shade` is Bars to draw behind it.
  plot(group, name, steps, shade) {
    return this.chart(group, [name], [steps], { shade });
  }

  // Several Steps on one scale, with dashed `limits`, and a dot at the `mark`, which is {time, tone}.
  chart(group, names, series, { shade = new Bars(), limits = [], mark = null }) {
    const isText = () => series.some((steps) => steps.isText);
    const draw = (canvas) => (isText() ? this.#drawText(canvas, series) : this.#drawChart(canvas, series, shade, limits, mark));
    const reading = (time) => series.map((steps) => steps.reading(time)).join("\n");
    const row = this.#add(group, names.join("\n"), isText() && series.length === 1 ? "bars" : "plot", reading, draw);
    if (names.length > 1) row.label.replaceChildren(...names.map((name, number) => element("div", `ink${number}`, visible(name))));
    return row;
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
    this.#readout.textContent = this.time.label(cursor);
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
    for (const mark of roundNumbers(from, to, Math.min(width / 80, (to - from) / this.time.finest))) {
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

  #drawBars(canvas, bars, paint = brush(canvas), top = 0, height = paint.height) {
    const { pen, width, colour } = paint, seen = bars.between(this.time.from, this.time.to);
    const thick = seen.filter((bar) => bar.tone !== "gap");
    this.#fill(paint, thick, top + 2, height - 4);
    this.#fill(paint, seen.filter((bar) => bar.tone === "gap"), top + height - 4, 4);
    pen.fillStyle = colour("card");
    thick.forEach((bar, index) => {
      const left = Math.max(0, this.#x(bar.start, width)), end = Math.min(bar.end, thick[index + 1]?.start ?? Infinity);
      const room = Math.min(width, this.#x(end, width)) - left;
      if (room > 30 && pen.measureText(bar.text).width < room - 8) pen.fillText(visible(bar.text), left + 4, top + height / 2);
    });
  }

  // Narrow bars go over wide ones, and failures on top, so that none is lost among a thousand others.
  #fill({ pen, width, colour }, bars, top, height) {
    const drawn = {};
    const isNarrow = (bar) => this.#x(bar.end, width) - this.#x(bar.start, width) < 3;
    const layer = (bar) => (bar.tone === "failed" ? 2 : Number(isNarrow(bar)));
    for (const bar of [0, 1, 2].flatMap((each) => bars.filter((one) => layer(one) === each))) {
      const left = Math.max(0, Math.min(width - 2, Math.round(this.#x(bar.start, width))));
      const right = Math.max(left + 2, Math.min(width, Math.round(this.#x(bar.end, width)) - 1));
      if (right - left > 4) pen.clearRect(left - 1, top, right - left + 2, height); // so that one within another shows
      else if (right === drawn[bar.tone]) continue;
      drawn[bar.tone] = right;
      pen.fillStyle = colour(bar.tone);
      pen.fillRect(left, top, right - left, height);
    }
  }

  #drawText(canvas, series) {
    const paint = brush(canvas), height = paint.height / series.length;
    series.forEach(({ times, values }, number) => {
      const between = (from, to) => {
        const found = [];
        for (let index = Math.max(0, latest(times, from)); times[index] <= to; index++) {
          const text = values[index], bar = { start: times[index], end: times[index + 1] ?? this.time.end, text };
          if (typeof text === "string") found.push({ ...bar, tone: `ink${[...text].reduce((sum, each) => sum + each.codePointAt(0), 0) % 6}` });
        }
        return found;
      };
      this.#drawBars(canvas, { between }, paint, number * height, height);
    });
  }

  #drawChart(canvas, series, shade, limits, mark) {
    const paint = brush(canvas), { pen, width, height, colour } = paint, { from, to } = this.time;
    pen.globalAlpha = 0.16;
    this.#fill(paint, shade.between(from, to), 0, height);
    const ranges = series.map((steps) => steps.range(from, to));
    const least = Math.min(...ranges.map(([low]) => low)), most = Math.max(...ranges.map(([, high]) => high));
    const low = Math.min(least, ...limits), high = Math.max(most, ...limits);
    const y = (value) => {
      const share = high / 2 > low / 2 ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5 + (Number.isFinite(value) ? 0 : Math.sign(value));
      return Math.max(0, Math.min(height, height - 6 - share * (height - 12)));
    };
    const label = (value, at, tone, isRight) => {
      const room = pen.measureText(value).width + 6, left = isRight ? width - room + 3 : 0; // a line that showed before it would read as a minus
      Object.assign(pen, { strokeStyle: colour("well"), lineWidth: 3, lineJoin: "round", globalAlpha: 0.85 }).strokeText(value, left, at);
      Object.assign(pen, { fillStyle: colour(tone), globalAlpha: 1 }).fillText(value, left, at);
    };
    series.forEach((steps, number) => this.#drawLine(paint, steps, y, `ink${number}`));
    for (const limit of limits) {
      Object.assign(pen, { fillStyle: colour("text"), globalAlpha: 0.6 });
      const shown = Number(limit.toPrecision(10));
      for (let x = 0, end = width - pen.measureText(shown).width - 10; x < end; x += 9) pen.fillRect(x, Math.floor(y(limit)), 5, 1);
      label(shown, y(limit), "text", true);
    }
    const short = (value) => [5, 8].map((digits) => Number(value.toPrecision(digits)))
      .find((each) => !limits.includes(each) && Math.abs(each - value) <= (most - least) / 100) ?? value;
    if (least < most) {
      const upper = Math.min(y(most), height - 18);
      label(short(most), upper, "faint");
      label(short(least), Math.max(y(least), upper + 12), "faint");
    } else if (least === most && limits.length) label(most, y(most), "faint");
    for (const value of mark ? series.map((steps) => steps.at(mark.time)).filter((each) => each === each) : []) {
      const dot = new Path2D();
      dot.arc(this.#x(mark.time, width), y(value), 3.5, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: colour(mark.tone) }).fill(dot);
    }
  }

  // The steps within one column of pixels become one stroke over all their values, so no spike is lost.
  #drawLine({ pen, width, height, colour }, { times, values, highs, holes }, y, tone) {
    const { from, to } = this.time, line = [], bands = [], gaps = [];
    for (let index = Math.max(0, latest(times, from)), low = NaN, high = NaN; times[index] <= to; ) {
      const x = Math.max(0, Math.floor(this.#x(times[index], width)));
      // It reaches to the nearer end of the range before it.
      let least = high === high ? high : Infinity, most = low === low ? low : -Infinity, hasGap = false, isMissing;
      do {
        [low, high, isMissing] = [values[index], highs[index], holes.has(index) || values[index] !== values[index]];
        if (low < least) least = low;
        if (high > most) most = high;
        hasGap ||= isMissing;
      } while (times[++index] <= to && this.#x(times[index], width) < x + 1);
      const next = Math.floor(Math.min(width, this.#x(times[index] ?? this.time.end, width)));
      if (least <= most) line.push([x, y(most) - 0.6, 1.2, y(least) - y(most) + 1.2]);
      const isBand = next > x + 4 && y(low) - y(high) > 3;
      if (low === low && next > x + 1) (isBand ? bands : line).push([x, y(high) - 0.6, next - x, y(low) - y(high) + 1.2]);
      if (hasGap) gaps.push([x, 0, isMissing ? Math.max(1, next - x) : 1, height]);
    }
    for (const [boxes, fill, globalAlpha] of [[gaps, "gap", 0.25], [bands, tone, 0.45], [line, tone, 1]]) {
      Object.assign(pen, { fillStyle: colour(fill), globalAlpha });
      for (const box of boxes) pen.fillRect(...box);
    }
  }
}
