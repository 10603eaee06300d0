"use strict";
// The scene from above, at the cursor, with the paths over the span in view. Needs time.js.
//
// A body is {name, x, y} with Steps for x and y. It may have functions of time: `heading`, in radians, and
// `outline`, which gives its corners. Its path may be `isDotted`, or `isAside` from any violation.
// A crowd is {times, frames}: for each time, some shapes as [x, y, x, y, ...].

class Scene {
  #bodies = [];
  #crowds = [];
  #backdrop = element("canvas");
  #front = element("canvas");
  #place = null;
  #waiting;
  #redraw = eachFrame(() => this.#drawPaths());

  // `shade` is Bars of the times to mark on the paths.
  constructor(container, time, shade = null) {
    Object.assign(this, { time, shade });
    container.classList.add("scene");
    container.append(this.#backdrop, this.#front);
    time.on("view", () => this.#redrawSoon());
    time.on("cursor", eachFrame(() => this.#drawBodies()));
    new ResizeObserver(this.#redraw).observe(container);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.#redraw);
  }

  show(bodies, crowds = []) {
    this.#crowds = crowds;
    this.#bodies = bodies;
    this.#redrawSoon();
  }

  // Long paths wait until a zoom has come to rest, so that they do not slow it.
  #redrawSoon() {
    const { from, to } = this.time, count = (steps) => latest(steps.times, to) - latest(steps.times, from);
    clearTimeout(this.#waiting);
    if (this.#place && this.#bodies.some((body) => count(body.x) + count(body.y) > 5000)) this.#waiting = setTimeout(this.#redraw, 120);
    else this.#redraw();
  }

  #crowdAt(time) {
    const shapes = this.#crowds.flatMap(({ times, frames }) => frames[latest(times, time)] ?? []);
    return shapes.map((shape) => Array.from({ length: shape.length / 2 }, (_, index) => shape.slice(2 * index, 2 * index + 2)));
  }

  #bounds() {
    const { from, to } = this.time, points = [];
    for (const body of this.#bodies) {
      const [xs, ys] = [body.x.range(from, to), body.y.range(from, to)], when = Math.max(from, body.x.times[0]), corners = body.outline?.(when) ?? [];
      const reach = Math.max(0, ...corners.map(([x, y]) => Math.hypot(x - body.x.at(when), y - body.y.at(when)) || 0));
      if (xs[0] === xs[1] && ys[0] === ys[1]) points.push([xs[0], ys[0]], ...corners);
      else points.push([xs[0] - reach, ys[0] - reach], [xs[1] + reach, ys[1] + reach]);
    }
    if (!this.#bodies.some((body) => body.isOffender)) points.push(...this.#crowdAt(this.time.cursor).flat());
    const finite = points.filter((point) => point.every(Number.isFinite));
    return [0, 1].map((axis) => [Math.min, Math.max].map((pick) => pick(...finite.map((point) => point[axis]))));
  }

  #drawPaths() {
    const { pen, width, height, colour } = brush(this.#backdrop), [[left, right], [bottom, top]] = this.#bounds();
    // One scale serves both axes, so that shapes and angles are true.
    const unit = Math.max((right - left) / (width - 70), (top - bottom) / (height - 50)) || 2 / width;
    const corner = [(left + right - unit * width) / 2, (top + bottom + unit * height) / 2];
    this.#place = left <= right && unit > 0 ? (x, y) => [(x - corner[0]) / unit, (corner[1] - y) / unit] : null;
    this.#drawBodies();
    if (!this.#place) return;
    const grid = (box, label, x, y) => {
      pen.fillStyle = colour("rule");
      pen.fillRect(...box);
      pen.fillStyle = colour("faint");
      pen.fillText(label, x, y);
    };
    for (const x of roundNumbers(corner[0], corner[0] + unit * width, width / 80)) {
      const at = Math.round(this.#place(x, 0)[0]);
      grid([at, 0, 1, height], x, at + 3, height - 7);
    }
    for (const y of roundNumbers(corner[1] - unit * (height - 18), corner[1], height / 80)) {
      const at = Math.round(this.#place(0, y)[1]);
      grid([0, at, width, 1], y, 3, at - 7);
    }
    const { from, to } = this.time;
    pen.lineJoin = pen.lineCap = "round";
    this.#bodies.forEach((body, number) => {
      const wrong = new Path2D(), moves = body.x.times.length + body.y.times.length > 2;
      for (const bar of (moves && !body.isAside && this.shade?.between(from, to)) || []) {
        this.#trace(wrong, body, Math.max(from, bar.start), Math.min(to, Math.max(bar.start, bar.end - 5e-7)));
      }
      Object.assign(pen, { strokeStyle: colour("failed"), lineWidth: 7, globalAlpha: 0.4 }).stroke(wrong);
      Object.assign(pen, { strokeStyle: colour(inkOf(body, number)), lineWidth: body.isDotted ? 2.5 : 1.2, globalAlpha: 0.55 });
      pen.stroke(this.#trace(new Path2D(), body, from, to));
    });
  }

  #trace(path, { x, y, isDotted }, from, to) {
    let across = latest(x.times, from), along = latest(y.times, from), last = null;
    for (let time = from; time <= to; time = Math.min(x.times[across + 1] ?? Infinity, y.times[along + 1] ?? Infinity)) {
      while (x.times[across + 1] <= time) across++;
      while (y.times[along + 1] <= time) along++;
      const point = this.#place(x.values[across], y.values[along]);
      if (!Number.isFinite(point[0] + point[1])) last = null;
      else if (!last || isDotted) {
        path.moveTo(...(last = point));
        path.lineTo(point[0] + 0.01, point[1]);
      } else if (Math.abs(point[0] - last[0]) + Math.abs(point[1] - last[1]) > 2) path.lineTo(...(last = point));
    }
    return path;
  }

  #drawBodies() {
    const { pen, width, colour } = brush(this.#front), { cursor } = this.time, taken = [];
    for (const corners of this.#place ? this.#crowdAt(cursor) : []) {
      const shape = new Path2D();
      if (corners.length === 1) shape.arc(...this.#place(...corners[0]), 2.5, 0, 2 * Math.PI);
      else for (const corner of corners) shape.lineTo(...this.#place(...corner));
      shape.closePath();
      Object.assign(pen, { fillStyle: colour("faint"), globalAlpha: 0.15 }).fill(shape);
      Object.assign(pen, { strokeStyle: colour("faint"), globalAlpha: 1, lineWidth: 1 }).stroke(shape);
    }
    const movesMore = ([, one], [, other]) => one.x.times.length - other.x.times.length; // and so goes on top
    [...this.#bodies.entries()].sort(movesMore).forEach(([number, body]) => {
      const [x, y] = this.#place?.(body.x.at(cursor), body.y.at(cursor)) ?? [];
      if (!Number.isFinite(x + y)) return;
      const outline = new Path2D(), mark = new Path2D(), heading = body.heading?.(cursor);
      for (const corner of body.outline?.(cursor) ?? []) outline.lineTo(...this.#place(...corner));
      outline.closePath();
      Object.assign(pen, { strokeStyle: colour("well"), lineWidth: 5 }).stroke(outline); // to stand out from the paths
      pen.fillStyle = pen.strokeStyle = colour(inkOf(body, number));
      Object.assign(pen, { globalAlpha: 0.12 }).fill(outline);
      Object.assign(pen, { globalAlpha: 1, lineWidth: 1.4 }).stroke(outline);
      if (Number.isFinite(heading)) {
        for (const [turn, reach] of [[0, 8], [2.5, 6], [Math.PI, 2], [-2.5, 6]]) {
          mark.lineTo(x + reach * Math.cos(heading + turn), y - reach * Math.sin(heading + turn));
        }
      } else mark.arc(x, y, 3, 0, 2 * Math.PI);
      mark.closePath();
      Object.assign(pen, { strokeStyle: colour("well"), lineWidth: 3 }).stroke(mark);
      pen.fill(mark);
      const isViolated = this.shade?.between(cursor, cursor).some((bar) => bar.end > cursor || bar.start === cursor);
      if (isViolated && !body.isAside && !body.outline?.(cursor).length && body.x.times.length + body.y.times.length > 2) {
        pen.save();
        pen.beginPath();
        pen.arc(x, y, 12, 0, 2 * Math.PI);
        Object.assign(pen, { strokeStyle: colour("failed"), lineWidth: 1.5 }).stroke();
        pen.restore();
      }
      const name = visible(body.name), left = Math.min(x + 9, width - pen.measureText(name).width - 2);
      let at = y - 10;
      while (taken.some((other) => Math.abs(other[0] - left) < 45 && Math.abs(other[1] - at) < 12)) at += 12;
      taken.push([left, at]);
      pen.strokeText(name, left, at);
      pen.fillText(name, left, at);
    });
  }
}

function inkOf(body, number) {
  return body.isOffender ? "failed" : `ink${number % 6}`;
}

// From what qsl/report/scene.py gave, where corners are in the body's own frame.
function storedBody(stored) {
  const [x, y, facing] = [stored.x, stored.y, stored.heading].map((each) => new Steps(each));
  const corners = stored.corners.map((corner) => corner.map((each) => new Steps(each)));
  const outline = (time) => {
    const turn = Number.isFinite(facing.at(time)) ? facing.at(time) : 0, cosine = Math.cos(turn), sine = Math.sin(turn);
    const offsets = corners.map((corner) => corner.map((each) => each.at(time)));
    return offsets.map(([ahead, left]) => [x.at(time) + ahead * cosine - left * sine, y.at(time) + ahead * sine + left * cosine]);
  };
  return { ...stored, x, y, heading: (time) => facing.at(time), outline };
}
