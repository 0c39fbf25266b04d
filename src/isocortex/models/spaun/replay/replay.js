"use strict";
const byId = id => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const bytes = text => Uint8Array.from(atob(text), character => character.charCodeAt(0));
const INK = "#1b2433", ACCENT = "59, 111, 182";
// The strength, in hundredths, from which a memory or a fact counts as held.
const HELD = 40;
const ROW_PIXELS = 28, POSITIONS = 8, MARKS_ON_PAGE = 8, SMOOTHED_FRAMES = 3;

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function blank(id) {
  const canvas = byId(id), pen = canvas.getContext("2d");
  pen.resetTransform();
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.lineCap = pen.lineJoin = "round";
  return pen;
}

function trace(pen, points, width, colour) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.lineWidth = width;
  pen.strokeStyle = colour;
  pen.stroke();
}

const pictures = run.pictures.map(bytes);
for (const item of [...run.memories, ...run.facts]) [item.which, item.strength] = [bytes(item.which), bytes(item.strength)];
for (const fact of run.facts) {
  add(byId("facts"), "dt", fact.name);
  fact.element = add(byId("facts"), "dd");
  fact.element.id = fact.name;
}
for (const memory of run.memories) {
  const row = add(byId("memories"), "tr");
  add(row, "th", memory.name);
  memory.cells = Array.from({ length: POSITIONS }, () => add(row, "td"));
}
for (const area of run.areas) {
  [area.rates, area.raster] = [bytes(area.rates), bytes(area.raster)];
  area.peak = area.rates.reduce((most, rate) => Math.max(most, rate), 1);
  area.row = add(byId("areas"), "div");
  area.row.title = area.job;
  add(area.row, "b", area.name);
  area.label = add(area.row, "span");
}
byId("raster").height = run.areas.length * (run.rasterRows + 2);
byId("raster").style.height = `${run.areas.length * ROW_PIXELS}px`;
byId("summary").textContent = `${run.neurons.toLocaleString("en")} spiking neurons, ${run.seconds.toFixed(1)} simulated seconds.`;
byId("time").max = run.seconds;
const lastFrame = run.facts[0].which.length - 1;

function drawEye(time) {
  const sight = run.sights.findLast(each => each.start <= time), pen = blank("eye");
  if (!sight || time >= sight.start + run.timing.shown) return;
  const image = pen.createImageData(pen.canvas.width, pen.canvas.height), picture = pictures[sight.picture];
  for (let pixel = 0; 3 * pixel < picture.length; pixel++) image.data.set([...picture.subarray(3 * pixel, 3 * pixel + 3), 255], 4 * pixel);
  pen.putImageData(image, 0, 0);
}

function drawMind(frame) {
  for (const fact of run.facts) fact.element.textContent = fact.strength[frame] < HELD ? "–" : fact.names[fact.which[frame]];
  for (const memory of run.memories) {
    memory.cells.forEach((cell, position) => {
      const at = frame * POSITIONS + position, strength = memory.strength[at];
      cell.textContent = strength < HELD ? "" : memory.which[at];
      cell.style.background = `rgba(${ACCENT}, ${strength < HELD ? 0 : strength / 300})`;
    });
  }
}

function drawAreas(time, frame) {
  const pen = blank("raster"), { width, height } = pen.canvas, image = pen.createImageData(width, height);
  const first = Math.round(time / run.timing.step) - width, rows = run.rasterRows;
  run.areas.forEach((area, index) => {
    const recent = area.rates.subarray(Math.max(0, frame + 1 - SMOOTHED_FRAMES), frame + 1);
    const rate = recent.reduce((sum, each) => sum + each, 0) / recent.length, share = 100 * rate / area.peak;
    area.label.textContent = `${Math.round(rate)} Hz`;
    area.row.style.background = `linear-gradient(to right, rgba(${ACCENT}, .35) ${share}%, transparent ${share}%)`;
    for (let row = 0; row < rows + 2; row++) {
      for (let x = 0; x < width; x++) {
        const bit = (first + x) * rows + row - 1;
        const fired = row > 0 && row <= rows && first + x >= 0 && area.raster[bit >> 3] >> (bit & 7) & 1;
        image.data[4 * ((index * (rows + 2) + row) * width + x) + 3] = fired ? 255 : 12 * (index % 2);
      }
    }
  });
  pen.putImageData(image, 0, 0);
}

function drawWriting(time) {
  const begun = run.strokes.filter(stroke => stroke.start <= time);
  const drawn = stroke => stroke.points.slice(0, 1 + (time - stroke.start) / run.timing.point);
  const { lengths, centre, halfHeight } = run.arm, last = begun.at(-1), body = blank("arm");
  body.setTransform(112, 0, 0, -112, 420, 360);
  let angle = 0;
  const joints = [[0, 0]];
  run.joints[Math.min(Math.floor(time / run.timing.point), run.joints.length - 1)].forEach((joint, link) => {
    angle += joint;
    joints.push([joints[link][0] + lengths[link] * Math.cos(angle), joints[link][1] + lengths[link] * Math.sin(angle)]);
  });
  trace(body, joints, 0.14, `rgba(${ACCENT}, .45)`);
  for (const [x, y] of joints) trace(body, [[x, y], [x + 0.001, y]], 0.1, `rgb(${ACCENT})`);
  if (last) trace(body, drawn(last).map(([x, y]) => [centre[0] + halfHeight * x, centre[1] + halfHeight * y]), 0.035, INK);

  const page = blank("page");
  begun.slice(-MARKS_ON_PAGE).forEach((stroke, place) => {
    page.setTransform(50, 0, 0, -50, 62 + 110 * place, 75);
    trace(page, drawn(stroke), 0.1, INK);
  });
  const finished = begun.filter(stroke => drawn(stroke).length === stroke.points.length);
  byId("answer").textContent = finished.map(stroke => stroke.mark).join("");
}

let time = 0, playedAt = null;

function show(wanted) {
  time = Math.min(Math.max(wanted, 0), run.seconds);
  const frame = Math.min(Math.floor(time / run.timing.frame), lastFrame);
  byId("time").value = time;
  byId("clock").textContent = `${time.toFixed(2)} s`;
  drawEye(time);
  drawMind(frame);
  drawAreas(time, frame);
  drawWriting(time);
}

function setPlaying(playing) {
  playedAt = playing ? performance.now() : null;
  byId("play").textContent = playing ? "Pause" : "Play";
  if (playing) requestAnimationFrame(advance);
}

function advance() {
  if (playedAt === null) return;
  const now = performance.now();
  show(time + (now - playedAt) / 1000 * byId("speed").value);
  playedAt = now;
  if (time < run.seconds) requestAnimationFrame(advance);
  else setPlaying(false);
}

byId("play").onclick = () => {
  if (time >= run.seconds) show(0);
  setPlaying(playedAt === null);
};
byId("time").oninput = event => show(Number(event.target.value));
show(0);
