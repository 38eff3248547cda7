// A lane for each camera: its coverage as the ground, its scores as bars, and its events on top.
"use strict";

const GROUNDS = {
  scanned: { fill: "#e1ecf9" },
  missing: { fill: "#fff", hatch: "#6b7786" },
  damaged: { fill: "#f6c4c0", hatch: "#c22b2b" },
  pending: { fill: "#f5c84c" },
  event: { fill: "#d9520b" },
};
const MARKS = { undecided: "#d9520b", confirmed: "#17784a", dismissed: "#8d98a6" };
const STATES = { scanned: "Scanned", missing: "No footage", damaged: "Damaged", pending: "Not scanned yet" };
const LEVELS_AN_OCTAVE = 50; // of 1 + score, as in timeline.py
const TOP_LEVEL = 160; // a score of about 8 fills a lane
const TICKS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200].concat(
  [1, 2, 7, 14, 28, 91, 364, 3640].map((days) => days * 86400),
);
const MARK_HEIGHT = 7;

const lanes = data.lanes;
const axes = [true, false]
  .map((dated) => lanes.filter((lane) => lane.dated === dated))
  .filter((own) => own.length)
  .map((own) => ({ lanes: own, dated: own[0].dated, from: own[0].start, to: own[0].end }));

const hatchings = new Map();

function paintGround(pen, state, x, y, width, height) {
  const { fill: colour, hatch } = GROUNDS[state];
  if (hatch && !hatchings.has(state)) {
    const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
    const inner = tile.getContext("2d");
    inner.fillStyle = colour;
    inner.fillRect(0, 0, 6, 6);
    inner.fillStyle = hatch;
    for (let at = 0; at < 6; at++) inner.fillRect(at, 5 - at, 1, 1);
    hatchings.set(state, pen.createPattern(tile, "repeat"));
  }
  // However short, a stretch that was not scanned must show.
  const isThin = width < 3 && state !== "scanned";
  pen.fillStyle = isThin ? (hatch ?? colour) : (hatchings.get(state) ?? colour);
  pen.fillRect(x, y, isThin ? Math.max(width, 1.5) : width, height);
}

function drawLane(lane) {
  const [pen, width, height] = surface(lane.canvas);
  const { from, to, dated } = lane.axis;
  const x = (time) => clamp(((time - from) / (to - from)) * width, -4, width + 4);
  const tall = height - MARK_HEIGHT;
  const ground = ([start, end, state]) =>
    paintGround(pen, state, Math.min(x(start), start > to ? Infinity : width - 2), MARK_HEIGHT, x(end) - x(start), tall);
  ground([from, dated ? to : lane.stretches.at(-1)[1], "missing"]);
  lane.stretches.filter((stretch) => stretch[2] === "scanned").forEach(ground);

  const stepAt = (pixel) => (from + (pixel / width) * (to - from) - lane.start) / lane.step;
  for (let pixel = 0; pixel < width; pixel++) {
    let level = 0;
    for (let step = Math.floor(stepAt(pixel)); step < stepAt(pixel + 1); step++) {
      level = Math.max(level, lane.scores.charCodeAt(step) || 0);
    }
    pen.fillStyle = level >= LEVELS_AN_OCTAVE ? "#f0a070" : "#86aad8";
    pen.fillRect(pixel, height, 1, -Math.min(level / TOP_LEVEL, 1) * tall);
  }
  pen.fillStyle = "#17202b22"; // the threshold
  pen.fillRect(0, height - (LEVELS_AN_OCTAVE / TOP_LEVEL) * tall, x(lane.stretches.at(-1)[1]), 0.5);
  lane.stretches.filter((stretch) => stretch[2] !== "scanned").forEach(ground);
  if (!dated) {
    pen.fillStyle = "#fff"; // between files
    const seams = lane.stretches.length < width / 4 ? lane.stretches.slice(1) : [];
    for (const [start] of seams) pen.fillRect(x(start) - 0.5, 0, 1, height);
  }

  const inView = lane.events.filter((event) => event.end >= from && event.start <= to);
  const isCrowded = inView.length > width / 20;
  const mark = (event, colour, grow) => {
    const wide = Math.max(x(event.end) - x(event.start), isCrowded ? 1.5 : 3);
    // In a crowd, the weak ones fade so that the strong can be seen.
    pen.globalAlpha = isCrowded && !grow ? clamp(Math.log2(event.score) / 3, 0.2, 1) : 1;
    pen.fillStyle = colour;
    pen.fillRect(Math.min(x(event.start), width - 3) - grow, 0, wide + 2 * grow, MARK_HEIGHT - 2 + grow);
  };
  for (const event of inView.toReversed()) mark(event, MARKS[verdictOn(event).verdict], 0);
  if (inView.includes(selected)) mark(selected, "#1c5fc4", 2);
  pen.globalAlpha = 1;
  if (lane.drag) {
    pen.fillStyle = "#1c5fc440";
    pen.fillRect(x(lane.drag[0]), 0, x(lane.drag[1]) - x(lane.drag[0]), height);
  }
}

function drawAxis(axis) {
  const [pen, width] = surface(axis.canvas);
  const { from, to, dated } = axis;
  const step = TICKS.find((tick) => (tick / (to - from)) * width > 84) ?? to - from;
  const first = Math.ceil((from + (dated ? zoneOffset(from, data.zone) : 0)) / step) * step;
  pen.font = "11px system-ui, sans-serif";
  pen.fillStyle = "#5a6675";
  for (let reading = first, time; (time = dated ? timeOfReading(reading) : reading) <= to; reading += step) {
    const [day, clock] = wallClock(reading, null).split(" ");
    const label = !dated ? offset(time) : reading % 86400 ? clock.slice(0, step < 60 ? 8 : 5) : day;
    const at = ((time - from) / (to - from)) * width;
    const wide = pen.measureText(label).width;
    pen.fillRect(Math.min(at, width - 1), 0, 1, 4);
    pen.fillText(label, clamp(at - wide / 2, 0, width - wide), 16);
  }
}

/** Show these events in the lanes. */
function drawTimeline(shown) {
  for (const lane of lanes) lane.events = [];
  for (const event of shown) lanes[event.recording.lane]?.events.push(event);
  lanes.forEach(drawLane);
  axes.forEach(drawAxis);
  $("#zoom-out").hidden = axes.every(({ from, to, lanes: [lane] }) => from === lane.start && to === lane.end);
}

function redrawLaneOf(event) {
  const lane = lanes[event?.recording.lane];
  if (lane?.events) drawLane(lane);
}

function listen(lane) {
  const { canvas, axis } = lane;
  const perPixel = () => (axis.to - axis.from) / canvas.clientWidth;
  const timeAt = (pointer) => clamp(axis.from + pointer.offsetX * perPixel(), axis.from, axis.to);
  const eventAt = (time) =>
    lane.events.find(({ start, end }) => start - 4 * perPixel() <= time && time <= end + 4 * perPixel());
  canvas.onpointerdown = (pointer) => {
    lane.drag = [timeAt(pointer), timeAt(pointer)];
    canvas.setPointerCapture(pointer.pointerId);
  };
  canvas.onpointermove = (pointer) => {
    const time = timeAt(pointer);
    if (lane.drag) {
      lane.drag[1] = time;
      drawLane(lane);
    }
    const event = eventAt(time);
    const near = lane.stretches.filter(([start, end]) => start - perPixel() <= time && time <= end + perPixel());
    const [start, end, state] = near.find((stretch) => stretch[2] !== "scanned") ?? near[0] ?? [0, 0, "missing"];
    const lasting = state !== "scanned" && end > start ? ` for ${length(end - start)}` : "";
    const what = event ? `${event.reason}, score ${event.score.toFixed(2)}` : STATES[state] + lasting;
    const tip = Object.assign($("#tip"), { hidden: false });
    tip.textContent = `${lane.dated ? wallClock(time).slice(0, 19) : offset(time)}\n${what}`;
    tip.style.left = `${Math.min(pointer.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${pointer.clientY + 16}px`;
  };
  canvas.onpointerleave = () => ($("#tip").hidden = true);
  canvas.onpointercancel = () => (lane.drag = null);
  canvas.onpointerup = () => {
    if (!lane.drag) return;
    const [from, to] = lane.drag.sort((a, b) => a - b);
    lane.drag = null;
    if (to - from > 5 * perPixel()) zoom(axis, from, Math.max(to, from + 1));
    else if (eventAt(from)) choose(eventAt(from));
    drawLane(lane);
  };
}

function laneRow(within, name, kind = "") {
  const row = within.appendChild(Object.assign(document.createElement("div"), { className: `lane ${kind}` }));
  row.append(Object.assign(document.createElement("span"), { textContent: name, title: name }));
  return row.appendChild(document.createElement("canvas"));
}

for (const axis of axes) {
  if (!axis.dated) {
    const textContent = "Recordings with no wall-clock time, end to end in order of name:";
    $("#lanes").append(Object.assign(document.createElement("p"), { className: "aside", textContent }));
  }
  const group = $("#lanes").appendChild(Object.assign(document.createElement("div"), { className: "lanes" }));
  group.style.setProperty("--lane", `${clamp(Math.round(260 / lanes.length), 24, 48)}px`);
  axis.lanes.sort((a, b) => a.camera.localeCompare(b.camera, "en", { numeric: true }));
  for (const lane of axis.lanes) {
    listen(Object.assign(lane, { axis, scores: atob(lane.scores), canvas: laneRow(group, lane.camera) }));
  }
  axis.canvas = laneRow(group, "", "axis");
}
for (const swatch of document.querySelectorAll(".legend canvas")) {
  const [pen, width, height] = surface(swatch);
  paintGround(pen, swatch.dataset.state, 0, 0, width, height);
}
