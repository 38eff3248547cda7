// The report's data, and the words for it. Names and notes only ever reach the page as text.
// These are classic scripts that share one scope, because a page on disk cannot load modules.
"use strict";

const $ = (selector, within = document) => within.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const events = data.events;
const byId = new Map();

events.forEach((event, rank) => {
  const recording = (event.recording = data.recordings[event.recording]);
  event.rank = rank;
  event.camera = recording.camera;
  event.start = recording.at + event.seconds[0]; // along its lane
  event.end = recording.at + event.seconds[2];
  byId.set(event.id, event);
});

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const two = (value) => String(value).padStart(2, "0");
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

const zoneFormats = new Map();

/** Seconds by which a zone's clocks are ahead of UTC at some time. */
function zoneOffset(time, zone) {
  if (!zone) return 0;
  if (!zoneFormats.has(zone)) {
    zoneFormats.set(zone, new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" }));
  }
  const found = zoneFormats.get(zone).format(time * 1000).match(/GMT([+−-])(\d+):(\d+)/);
  return found ? (found[1] === "+" ? 60 : -60) * (found[2] * 60 + Number(found[3])) : 0;
}

/** As "2024-01-31 22:30:00.000". It never depends on where the reader is. */
function wallClock(time, zone = data.zone) {
  return new Date(Math.round((time + zoneOffset(time, zone)) * 1000)).toISOString().slice(0, 23).replace("T", " ");
}

/** The time at which the axis's clock shows this reading, itself in seconds. */
function timeOfReading(reading) {
  return reading - zoneOffset(reading - zoneOffset(reading, data.zone), data.zone);
}

function offset(seconds, digits = 0) {
  const whole = Math.floor(Math.abs(seconds) * 10 ** digits + 1e-6) / 10 ** digits;
  const rest = (whole % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return `${seconds < 0 ? "-" : ""}${Math.floor(whole / 3600)}:${two(Math.floor(whole / 60) % 60)}:${rest}`;
}

function length(seconds) {
  const minutes = Math.floor(Math.round(seconds) / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${Math.round(seconds) % 60} s` : `${seconds.toFixed(1)} s`;
}

/** The text for each element with that `data-field`. */
function wordsFor(event) {
  const { recording, frames, seconds } = event;
  const verdict = verdictOn(event);
  const when = recording.dated
    ? wallClock(event.start, recording.time_zone).slice(0, 19)
    : `${offset(seconds[0])} in ${recording.name.split("/").pop()}`;
  return {
    reason: event.reason,
    score: event.score.toFixed(2),
    when,
    where: `${event.camera} · ${length(seconds[2] - seconds[0])} · ${event.detector}`,
    explanation: Object.hasOwn(data.explained, event.reason) ? data.explained[event.reason] : "",
    source: `${recording.name}, frames ${frames[0]} to ${frames[2]} (${offset(seconds[0], 1)} to ${offset(seconds[2], 1)})`,
    sha256: recording.sha256,
    id: `${event.id}${event.incident ? ` of incident ${event.incident}` : ""}, rank ${number(event.rank + 1)}, peak at frame ${frames[1]}`,
    nearBy: event.nearBy,
    verdict: verdict.verdict === "undecided" ? "" : verdict.verdict,
    note: verdict.note ?? "",
    decided: verdict.decided
      ? `Reviewed ${wallClock(verdict.decided / 1000, null).slice(0, 16)} UTC${verdict.reviewer ? ` by ${verdict.reviewer}` : ""}`
      : "",
  };
}

function fill(element, words) {
  for (const field of element.querySelectorAll("[data-field]")) {
    field.textContent = words[field.dataset.field] ?? "";
  }
}

/** A cleared 2D context in CSS pixels, with the canvas's width and height. */
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const scale = Math.max(devicePixelRatio, 2); // sharp on paper too
  canvas.width = width * scale;
  canvas.height = height * scale;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  return [pen, width, height];
}
