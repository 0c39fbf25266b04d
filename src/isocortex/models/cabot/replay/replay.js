"use strict";
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const pixels = Uint8Array.from(atob(run.camera.pixels), (letter) => letter.charCodeAt(0));
const last = run.frames.length - 1;
const PAINTS = { red: "#e0392e", blue: "#3c64ff" };

function element(tag, text = "", properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

const label = ([name, area]) => element("span", name.replace(`${area}: `, ""), { title: name });

function drawCamera(index) {
  const { size, colours } = run.camera;
  const image = new ImageData(size, size);
  pixels.subarray(index * size * size, (index + 1) * size * size).forEach((entry, k) => {
    const colour = colours[entry];
    image.data.set([colour >> 16, (colour >> 8) & 255, colour & 255, 255], 4 * k);
  });
  byId("camera").getContext("2d").putImageData(image, 0, 0);
}

function drawPath(index) {
  const canvas = byId("path");
  const pen = canvas.getContext("2d");
  const scale = canvas.width / (Math.max(...run.rooms.flat()) + 1);
  const trace = (points) => {
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
  };
  const fill = (points, colour) => {
    trace(points);
    pen.fillStyle = colour;
    pen.fill();
  };
  const stroke = (points, colour, width) => {
    trace(points);
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" }).stroke();
  };
  pen.reset();
  pen.font = "20px system-ui, sans-serif";
  pen.textAlign = "center";
  pen.setTransform(scale, 0, 0, -scale, scale / 2, canvas.height - scale / 2);
  for (const [boxes, colour] of [[run.rooms, "#e4e7ed"], [run.corridors, "#efe3a6"]]) {
    for (const [west, south, east, north] of boxes) fill([[west, south], [east, south], [east, north], [west, north]], colour);
  }
  for (const [west, south, east, north] of run.curtains) stroke([[west, south], [east, north]], "#28aa46", 0.2);
  for (const shape of run.shapes) fill(shape.base, PAINTS[shape.colour]);
  stroke(run.frames.slice(0, index + 1).map((frame) => frame.pose), "#1b2433", 0.08);
  const [x, y, heading] = run.frames[index].pose;
  const toward = (turn, length) => [x + length * Math.cos(heading + turn), y + length * Math.sin(heading + turn)];
  fill([[x, y], toward(-run.camera.field / 2, 2.5), toward(run.camera.field / 2, 2.5)], "#f59e0b66");
  fill([toward(0, 0.5), toward(2.4, 0.4), toward(-2.4, 0.4)], "#1b2433");
  const placing = pen.getTransform();
  pen.resetTransform();
  for (const shape of run.shapes) {
    const below = placing.transformPoint({ x: shape.x, y: shape.y - shape.radius - 0.6 });
    pen.fillText(shape.form, below.x, below.y);
  }
}

function show(index) {
  const frame = run.frames[index];
  byId("frame").value = index;
  byId("clock").textContent = `${(index * run.period).toFixed(1)} s`;
  drawCamera(index);
  drawPath(index);
  const active = frame.active.map((number) => run.assemblies[number]);
  for (const list of document.querySelectorAll("dd")) {
    list.replaceChildren(...active.filter(([, area]) => area === list.dataset.area).map(label));
  }
  byId("actions").textContent = frame.actions.join(", ") || "silent";
  let map = {};
  for (const command of run.commands) {
    const over = index >= command.first + command.frames - 1;
    command.row.ariaCurrent = index >= command.first && index < command.first + command.frames ? "step" : null;
    command.row.lastChild.textContent = over ? command.message : "";
    if (over) map = command.map;
  }
  const links = Object.entries(map).map(([room, before]) => element("li", `${before}, then ${room}`));
  byId("map").replaceChildren(...(links.length ? links : [element("li", "Read after each command; empty so far")]));
}

let timer = null;
function pause() {
  clearTimeout(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function playFrom(index) {
  show(index);
  if (index === last) return pause();
  byId("play").textContent = "Pause";
  timer = setTimeout(() => playFrom(index + 1), (1000 * run.period) / byId("speed").value);
}

function goTo(index) {
  pause();
  show(index);
}

let first = 0;
for (const command of run.commands) {
  Object.assign(command, { first, row: byId("commands").appendChild(element("li")) });
  command.row.append(element("button", command.text, { onclick: () => goTo(command.first) }), element("span"));
  first += command.frames;
}
for (const area of new Set(run.assemblies.map(([, area]) => area))) {
  const list = element("dd");
  list.dataset.area = area;
  byId("assemblies").append(element("dt", area), list);
}
byId("camera").width = byId("camera").height = run.camera.size;
byId("summary").textContent = `${run.neurons.toLocaleString("en")} spiking neurons, ${((last + 1) * run.period).toFixed(1)} s`;
byId("frame").max = last;
byId("frame").oninput = () => goTo(byId("frame").valueAsNumber);
byId("play").onclick = () => (timer === null ? playFrom(byId("frame").valueAsNumber % last) : pause());
show(0);
