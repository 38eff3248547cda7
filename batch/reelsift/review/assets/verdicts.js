// Verdicts: those imported into the results, and those made here, which the browser keeps.
// One belongs to a range of frames, and applies to any event whose peak lies in the range.
"use strict";

const STORE = `reelsift ${data.case} `;
const UNDECIDED = { verdict: "undecided" };
const COLUMNS = [
  ...["verdict", "note", "reviewer", "decided", "camera", "file", "time", "event_id"],
  ...["recording_id", "detector", "first_frame", "last_frame"],
];
const made = new Map(); // by recording and detector, then by key
let canKeep = true;

function keep(name, value) {
  try {
    localStorage.setItem(STORE + name, JSON.stringify(value));
  } catch {
    canKeep = false;
  }
}

function hold(row) {
  const group = `${row.recording_id} ${row.detector}`;
  const key = `verdict ${group} ${row.first_frame} ${row.last_frame}`;
  made.set(group, (made.get(group) ?? new Map()).set(key, row));
  return key;
}

function loadVerdicts() {
  try {
    for (const [key, text] of Object.entries(localStorage)) {
      if (key.startsWith(`${STORE}verdict `)) hold(JSON.parse(text));
      if (key === `${STORE}reviewer`) $("#reviewer").value = JSON.parse(text);
    }
  } catch {
    canKeep = false;
  }
}

/** The latest. An imported one wins a tie, because it may have been edited on the way. */
function verdictOn(event) {
  let latest = event.imported ?? UNDECIDED;
  for (const row of made.get(`${event.recording.id} ${event.detector}`)?.values() ?? []) {
    const covers = row.first_frame <= event.frames[1] && event.frames[1] <= row.last_frame;
    if (covers && row.decided > Math.round(latest.decided ?? 0)) latest = row;
  }
  return latest;
}

function decide(event, change) {
  const old = verdictOn(event);
  const row = {
    recording_id: event.recording.id,
    detector: event.detector,
    first_frame: event.frames[0],
    last_frame: event.frames[2],
    verdict: old.verdict,
    note: old.note,
    ...change,
    reviewer: $("#reviewer").value.trim(),
    decided: Math.max(Date.now(), Math.round(old.decided ?? 0) + 1),
    unsaved: true,
  };
  keep(hold(row), row);
}

const unsavedCount = () => events.filter((event) => verdictOn(event).unsaved).length;

function csvCell(value) {
  // A spreadsheet would run text that begins like a formula. sheets.py takes the mark off again.
  const text = String(value ?? "").trim().replace(/^(?='*[=+\-@\t\r])/, "'");
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadVerdicts() {
  const lines = [COLUMNS];
  const written = new Set([UNDECIDED]);
  for (const event of events) {
    const row = verdictOn(event);
    if (written.has(row)) continue;
    written.add(row);
    const cells = {
      ...row,
      decided: new Date(Math.round(row.decided)).toISOString(),
      camera: event.camera,
      file: event.recording.name,
      time: wordsFor(event).when,
      event_id: event.id,
    };
    lines.push(COLUMNS.map((name) => csvCell(cells[name])));
    if (row.unsaved) keep(hold(Object.assign(row, { unsaved: false })), row);
  }
  const text = `\ufeff${lines.map((cells) => cells.join(",")).join("\r\n")}\r\n`;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "verdicts.csv";
  link.click();
}

loadVerdicts();
$("#reviewer").addEventListener("input", ({ target }) => keep("reviewer", target.value));
addEventListener("beforeunload", (leaving) => {
  if (!canKeep && unsavedCount()) leaving.preventDefault();
});
