// An event as a card, and in full beside the list.
"use strict";

let selected = null;
const MOST_PARTS = 8;

function cardFor(event) {
  const card = $("#card").content.firstElementChild.cloneNode(true);
  card.dataset.event = event.id;
  card.classList.toggle("is-new", Boolean(event.new));
  $("a", card).href = `#${event.id}`;
  if (event.media) {
    const [still, heat] = card.querySelectorAll("img");
    still.src = `media/${event.media}.jpg`;
    heat.src = `media/${event.media}.png`;
    $(".fit", card).style.setProperty("--shape", event.recording.width / event.recording.height);
    const [left, top, width, height] = event.box.map((side) => `${side * 100}%`);
    Object.assign($(".box", card).style, { left, top, width, height });
  } else {
    $(".picture", card).replaceChildren();
    $(".picture", card).dataset.why = event.refused ? `No picture: ${event.refused}` : "Not rendered";
  }
  return refreshed(card);
}

function refreshed(card) {
  const event = byId.get(card.dataset.event);
  fill(card, wordsFor(event));
  card.dataset.verdict = verdictOn(event).verdict;
  if (event === selected) card.setAttribute("aria-current", "true");
  else card.removeAttribute("aria-current");
  return card;
}

function view(event, fromStart) {
  selected = event;
  $("#viewer").hidden = !event;
  if (!event) return video.pause();
  play(event, fromStart);
  const parts = event.incident ? events.filter((other) => other.incident === event.incident) : [];
  parts.sort((a, b) => a.start - b.start);
  const first = Math.max(parts.indexOf(event) - MOST_PARTS / 2, 0);
  const related = {
    "#parts": parts.slice(first, first + MOST_PARTS + 1).filter((other) => other !== event),
    "#near": event.near.map((rank) => events[rank]),
  };
  for (const [section, others] of Object.entries(related)) {
    $(section).hidden = !others.length;
    $(`${section} ol`).replaceChildren(...others.map(cardFor));
  }
  $("#note").value = verdictOn(event).note ?? "";
  describeSelected();
}

function describeSelected() {
  const words = wordsFor(selected);
  fill($("#about"), { ...words, where: `${words.when} · ${words.where}` });
  document.querySelectorAll("#viewer .card").forEach(refreshed);
  for (const button of document.querySelectorAll("#verdict button")) {
    button.setAttribute("aria-pressed", button.dataset.verdict === words.verdict);
  }
  explainClip();
}

function explainClip() {
  const caveats = [];
  if (clip) {
    const [first, , last] = selected.frames;
    if (clip.first > first || clip.first + clip.ms.length <= last) {
      const whole = length(selected.seconds[2] - selected.seconds[0]);
      caveats.push(`The event lasts ${whole}. The clip shows only ${length(clip.ms.at(-1) / 1000)}, around its ${clip.first < first ? "start" : "peak"}.`);
    }
    if (!clip.grid) caveats.push("No heat map is stored for these frames.");
  }
  $('#about [data-field="caveat"]').textContent = caveats.join(" ");
}
