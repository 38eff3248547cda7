// The filtered list, the keyboard, and what ties the parts of the page together.
"use strict";

const PAGE = 48; // cards at a time, so that the page opens as quickly with any number of events
const MOST_PRINTED = 500;
const filters = $("#filters").elements;
const ORDERS = {
  "": (a, b) => a.rank - b.rank,
  newest: (a, b) => b.recording.dated - a.recording.dated || b.start - a.start,
  oldest: (a, b) => b.recording.dated - a.recording.dated || a.start - b.start,
};
let shown = [];

function applyFilters() {
  const bound = (input, otherwise) => (input.value ? timeOfReading(input.valueAsNumber / 1000) : otherwise);
  const [from, to] = [bound(filters.from, -Infinity), bound(filters.to, Infinity)];
  const isTimed = Boolean(filters.from.value || filters.to.value);
  const undated = axes.find((axis) => !axis.dated);
  for (const axis of axes.filter(({ dated }) => dated)) {
    const { start, end } = axis.lanes[0];
    const overlaps = Math.max(from, start) < Math.min(to, end);
    [axis.from, axis.to] = overlaps ? [Math.max(from, start), Math.min(to, end)] : [start, end];
  }
  const names = ["camera", "detector", "reason"].filter((name) => filters[name].value).map((name) => [name, filters[name].value]);
  const [show, least] = [filters.show.value, Number(filters.score.value)];
  const wanted = events.filter(
    (event) =>
      names.every(([name, value]) => event[name] === value) &&
      event.score >= least &&
      (!show || (show === "new" ? event.new : verdictOn(event).verdict === show)),
  );
  shown = wanted.filter(({ recording, start, end }) =>
    recording.dated ? end >= from && start <= to : !isTimed && !(undated?.isZoomed && (end < undated.from || start > undated.to)),
  );
  shown.sort(ORDERS[filters.order.value]);

  const timeless = isTimed ? wanted.filter((event) => !event.recording.dated).length : 0;
  $("#count").textContent =
    (shown.length < events.length ? `${number(shown.length)} of ` : "") +
    (events.length ? counted(events.length, "event") : "No events in the footage that was scanned") +
    (timeless ? ` (${number(timeless)} with no wall-clock time left out)` : "");
  if (!shown.includes(selected)) view(shown[0], false);
  $("#cards").replaceChildren();
  listUpTo(PAGE);
  drawTimeline(shown);
  tally();
}

function listUpTo(count) {
  $("#cards").append(...shown.slice($("#cards").childElementCount, count).map(cardFor));
  const rest = shown.length - $("#cards").childElementCount;
  Object.assign($("#more"), { hidden: !rest, textContent: `${counted(rest, "more event")}` });
}

function tally() {
  const counts = { undecided: 0, confirmed: 0, dismissed: 0 };
  for (const event of events) counts[verdictOn(event).verdict]++;
  const { undecided, confirmed, dismissed } = counts;
  $("#tally").textContent = `${number(undecided)} to review, ${number(confirmed)} confirmed, ${number(dismissed)} dismissed`;
  const unsaved = unsavedCount();
  const warning = canKeep ? "" : "This browser will not keep verdicts. ";
  $("#unsaved").textContent = warning + (unsaved ? `${number(unsaved)} not downloaded yet` : "");
  $("#download").disabled = events.every((event) => verdictOn(event) === UNDECIDED);
}

function redraw(event) {
  const card = event && $(`#cards [data-event="${event.id}"]`);
  redrawLaneOf(event);
  return card && refreshed(card);
}

/** Select an event and play it. One that the filters hide is shown in the viewer all the same. */
function choose(event) {
  if (!event) return;
  const before = selected;
  view(event, true);
  const index = shown.indexOf(event);
  if (index < $("#cards").childElementCount + 10 * PAGE) listUpTo(index + 1);
  redraw(before);
  const card = redraw(event);
  const isBeside = getComputedStyle($("#viewer")).position === "sticky";
  if (isBeside) card?.scrollIntoView({ block: "nearest" });
  $(isBeside ? "#verdict" : "#screen").scrollIntoView({ block: "nearest" });
  history.replaceState(null, "", `#${event.id}`);
}

const step = (by) => choose(shown[shown.indexOf(selected) + by]);

function judge(change) {
  if (!selected) return;
  decide(selected, change);
  describeSelected();
  redraw(selected);
  tally();
}

function zoom(axis, from, to) {
  if (axis.dated) {
    filters.from.value = wallClock(Math.floor(from)).slice(0, 19);
    filters.to.value = wallClock(Math.ceil(to)).slice(0, 19);
  } else {
    Object.assign(axis, { from, to, isZoomed: true });
  }
  applyFilters();
}

function zoomOut() {
  filters.from.value = filters.to.value = "";
  for (const axis of axes) Object.assign(axis, { from: axis.lanes[0].start, to: axis.lanes[0].end, isZoomed: false });
  applyFilters();
}

const judgeAndStep = (verdict) => () => {
  judge({ verdict });
  step(1);
};
const KEYS = {
  arrowright: () => step(1),
  arrowleft: () => step(-1),
  j: () => step(1),
  k: () => step(-1),
  " ": togglePlaying,
  ",": () => seek(place - 1),
  ".": () => seek(place + 1),
  o: () => $("#overlay").click(),
  f: () => $("#enlarge").click(),
  c: judgeAndStep("confirmed"),
  d: judgeAndStep("dismissed"),
  u: () => judge({ verdict: "undecided" }),
  n: () => $("#note").focus(),
};

addEventListener("keydown", (pressed) => {
  const { target } = pressed;
  const key = pressed.key?.toLowerCase();
  if (key === "escape") return target.blur();
  const isOwn =
    target.matches("textarea, select, input:not([type=range], [type=checkbox])") ||
    (key === " " && target.matches("button, summary, input")) ||
    (key?.startsWith("arrow") && target === scrubber);
  if (isOwn || pressed.ctrlKey || pressed.metaKey || pressed.altKey || !KEYS[key]) return;
  pressed.preventDefault();
  if (!(pressed.repeat && "cd".includes(key))) KEYS[key](); // a held key must not judge unseen events
});
// After the mouse has used a control, the keys go back to the review.
addEventListener("click", (click) => click.detail && click.target.closest("button, [type=checkbox]")?.blur());
addEventListener("change", ({ target }) => target.matches("select:hover") && target.blur());

$("#review").addEventListener("click", (click) => {
  const card = click.target.closest(".card");
  if (card) {
    click.preventDefault();
    choose(byId.get(card.dataset.event));
  }
});
for (const button of document.querySelectorAll("#verdict button")) {
  const { verdict } = button.dataset;
  button.onclick = () => judge({ verdict: verdictOn(selected).verdict === verdict ? "undecided" : verdict });
}
$("#note").oninput = ({ target }) => judge({ note: target.value });
$("#download").onclick = () => {
  downloadVerdicts();
  tally();
};
$("#filters").oninput = applyFilters;
$("#filters").onsubmit = (submitted) => submitted.preventDefault();
$("#filters").onreset = () => setTimeout(zoomOut);
$("#zoom-out").onclick = zoomOut;
$("#only-new")?.addEventListener("click", () => {
  filters.show.value = "new";
  applyFilters();
});
$("#more").onclick = () => listUpTo($("#cards").childElementCount + PAGE);
addEventListener("resize", () => drawTimeline(shown));
addEventListener("hashchange", () => choose(byId.get(location.hash.slice(1))));
addEventListener("storage", () => {
  loadVerdicts(); // another tab has changed them
  document.querySelectorAll(".card").forEach(refreshed);
  tally();
});
addEventListener("beforeprint", () => {
  listUpTo(MOST_PRINTED);
  for (const picture of document.images) picture.loading = "eager";
  for (const details of document.querySelectorAll("details")) details.open = true;
});
matchMedia("print").addEventListener("change", () => drawTimeline(shown));

for (const name of ["camera", "detector", "reason"]) {
  const values = new Set([...events, ...(name === "camera" ? lanes : [])].map((each) => each[name]));
  const sorted = [...values].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  filters[name].append(...sorted.map((value) => new Option(value, value)));
}
view(byId.get(location.hash.slice(1)) ?? events[0], false);
applyFilters();
document.body.dataset.ready = "true";
