"use strict";
// The bodies that a recording's signals describe: a simulator's true poses, or else the robot's own.

function bodiesIn(signals, truth, maySense) {
  const named = truth.filter((name) => name.endsWith(".x") && !name.startsWith("actual."));
  const sensed = [...signals.keys()].filter((name) => /^((odom|pose?|position|map|robot|base)[-_.])?x$/i.test(name));
  return (named.length ? named : sensed.slice(0, Number(maySense))).flatMap((column) => {
    const prefix = column.slice(0, -1), part = (name) => signals.get(prefix + name), [x, y] = [part("x"), part("y")];
    if (!y || x.isText || y.isText) return [];
    const angle = part("heading") ?? part("yaw") ?? (named.length ? null : (signals.get("heading") ?? signals.get("yaw")));
    // A true heading is in radians. A sensor's is known to be in degrees only once it has passed a turn's radians.
    const scale = !named.length && angle?.range().some((end) => Math.abs(end) > 6.3) ? Math.PI / 180 : 1;
    const heading = angle && ((time) => angle.at(time) * scale);
    const outline = (time) => {
      const shape = shapeAt(part, heading?.(time) || 0, time);
      return shape.map(([across, along]) => [x.at(time) + across, y.at(time) + along]);
    };
    return [{ name: prefix.slice(0, -1) || "robot", x, y, heading, outline }];
  });
}

// Corners about the centre.
function shapeAt(part, heading, time) {
  const at = (name) => part(name)?.at(time) ?? NaN;
  const box = (length, width, turn) =>
    [[1, 1], [-1, 1], [-1, -1], [1, -1]].map(([ahead, left]) => [
      (ahead * length * Math.cos(turn) - left * width * Math.sin(turn)) / 2,
      (ahead * length * Math.sin(turn) + left * width * Math.cos(turn)) / 2,
    ]);
  if (at("radius") > 0) {
    return Array.from({ length: 32 }, (_, step) => [Math.cos, Math.sin].map((axis) => at("radius") * axis((step * Math.PI) / 16)));
  }
  if (at("length") >= 0 && at("width") >= 0) return box(at("length"), at("width"), heading);
  const [across, along] = [at("size_x"), at("size_y")];
  if (!(across >= 0 && along >= 0)) return [];
  // These sizes are along the world's axes. If they change as it turns, they bound a turned box, whose sides follow.
  const cosine = Math.abs(Math.cos(heading)), sine = Math.abs(Math.sin(heading)), determinant = cosine ** 2 - sine ** 2;
  const [length, width] = [across * cosine - along * sine, along * cosine - across * sine].map((each) => each / determinant);
  const isBound = part("size_x").times.length > 1 || part("heading")?.times.length === 1;
  return isBound && Math.abs(determinant) > 1e-3 && length > 0 && width > 0 ? box(length, width, heading) : box(across, along, 0);
}
