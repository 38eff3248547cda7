// Plays an event's clip, and draws each frame's own heat map and box over it.
"use strict";

const video = $("video");
const scrubber = $("#scrubber input");
let playing = null; // the event
let clip = null; // its frames' times, boxes and scores, once they have loaded
let sheet = null; // one picture of all its heat maps
let place = 0; // of the frame on show, in the clip

/** Show an event's peak, or play its clip from the start. */
function play(event, fromStart) {
  [playing, clip, sheet, place] = [event, null, null, 0];
  $("#no-clip").hidden = Boolean(event.media);
  $("#no-clip").textContent = event.refused
    ? `No clip: ${event.refused}.`
    : "No clip was rendered for this event. reelsift export writes one from the source.";
  $("#controls").inert = !event.media;
  $("#readout").textContent = "";
  surface($("#stage canvas"));
  surface($("#scrubber canvas"));
  video.autoplay = fromStart;
  if (!event.media) {
    video.removeAttribute("src");
    return video.load();
  }
  video.src = `media/${event.media}.mp4`;
  const script = Object.assign(document.createElement("script"), { src: `media/${event.media}.js` });
  script.onload = script.onerror = () => script.remove();
  document.head.append(script);
}

/** Each clip's script calls this. */
function clipLoaded(loaded) {
  if (loaded.key !== playing.media) return;
  clip = loaded;
  scrubber.max = clip.ms.length - 1;
  if (clip.grid) sheet = Object.assign(new Image(), { src: `media/${clip.key}.maps.png`, onload: drawFrame });
  begin();
  explainClip();
}

/** Once the video and its script have both loaded, whichever was first. */
function begin() {
  if (!clip || video.readyState < video.HAVE_CURRENT_DATA) return;
  if (video.paused && !video.autoplay) seek(playing.frames[playing.frames[1] < clip.first + clip.ms.length ? 1 : 0] - clip.first);
  else showTime(video.currentTime);
}

function seek(wanted) {
  if (!clip) return;
  video.pause();
  place = clamp(wanted, 0, clip.ms.length - 1);
  video.currentTime = (clip.ms[place] + 0.4) / 1000;
  drawScrubber();
}

function showTime(seconds) {
  if (!clip) return;
  place = Math.max(clip.ms.findLastIndex((ms) => ms <= seconds * 1000 + 0.5), 0);
  drawFrame();
}

function drawFrame() {
  if (!clip || video.readyState < video.HAVE_METADATA) return;
  const { recording } = playing;
  const [pen, fullWidth, fullHeight] = surface($("#stage canvas"));
  const shape = video.videoWidth / video.videoHeight;
  const width = Math.min(fullWidth, fullHeight * shape);
  const height = width / shape;
  pen.translate((fullWidth - width) / 2, (fullHeight - height) / 2);
  if (sheet?.naturalWidth) {
    const [rows, columns, across] = clip.grid;
    const [left, top] = [(place % across) * (columns + 2) + 1, Math.floor(place / across) * (rows + 2) + 1];
    pen.drawImage(sheet, left, top, columns, rows, 0, 0, width, height);
  }
  if (clip.boxes[place]) {
    const [x, y, w, h] = clip.boxes[place];
    for (const [colour, thickness] of [["#0008", 4], ["#00e5ff", 2]]) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
      pen.strokeRect(x * width, y * height, w * width, h * height);
    }
  }
  const seconds = clip.start_s + clip.ms[place] / 1000;
  const clock = recording.dated && `${wallClock(recording.at + seconds, recording.time_zone)} ${recording.time_zone ?? ""}`;
  const score = clip.scores[place] !== null && `score ${clip.scores[place].toFixed(2)}`;
  const parts = [clock, `frame ${clip.first + place}`, `${offset(seconds, 2)} into the file`, score];
  $("#readout").textContent = parts.filter(Boolean).join(" · ");
  drawScrubber();
}

function drawScrubber() {
  const [pen, width, height] = surface($("#scrubber canvas"));
  const each = width / clip.ms.length;
  const top = Math.max(playing.score, 1);
  clip.scores.forEach((score, at) => {
    const frame = clip.first + at;
    pen.fillStyle = playing.frames[0] <= frame && frame <= playing.frames[2] ? "#f08a4b" : "#6d7f95";
    pen.fillRect(at * each, height, each + 0.5, -2 - Math.min(score / top, 1) * (height - 4));
  });
  pen.fillStyle = "#fff";
  pen.fillRect(clamp((place + 0.5) * each - 1, 0, width - 2), 0, 2, height);
  scrubber.value = place;
}

function togglePlaying() {
  // Moving on to another event interrupts a play that has not begun, which is no fault.
  if (video.paused && playing?.media) video.play().catch(() => {});
  else video.pause();
}

function followFrames(_, frame) {
  // When paused, a late report of the frame before a seek must not undo the seek.
  if (frame && !video.paused) showTime(frame.mediaTime);
  video.requestVideoFrameCallback(followFrames);
}

if (video.requestVideoFrameCallback) followFrames();
else video.ontimeupdate = () => showTime(video.currentTime);
video.onplay = video.onpause = video.onemptied = () => ($("#play").textContent = video.paused ? "Play" : "Pause");
video.onpause();
video.onloadeddata = begin;
video.onseeked = () => (video.paused ? drawFrame() : showTime(video.currentTime));
video.addEventListener("pause", () => video.paused && !video.seeking && seek(place)); // on the frame that is named
video.onerror = () => {
  const textContent = "The clip is not in the report's media folder, or this browser cannot play H.264.";
  Object.assign($("#no-clip"), { hidden: false, textContent });
};
video.onclick = $("#play").onclick = togglePlaying;
scrubber.oninput = () => seek(Number(scrubber.value));
$("#speed").onchange = ({ target }) => (video.playbackRate = video.defaultPlaybackRate = Number(target.value));
$("#overlay").onchange = ({ target }) => document.body.classList.toggle("plain", !target.checked);
$("#enlarge").onclick = () => (document.fullscreenElement ? document.exitFullscreen() : $("#screen").requestFullscreen());
new ResizeObserver(drawFrame).observe($("#stage"));
