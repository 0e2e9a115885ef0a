// The page of `project`. A user's text reaches the page only as text nodes, and Plotly only through `plain`.
"use strict";

const MOST_IN_SVG = 2000; // More points need WebGL.
const MOST_LABELLED = 60;
const MOST_LISTED = 30;
const MOST_DETAILS = 8;
const FADED = "#e2e2e2";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const plot = byId("plot");
const everyRow = data.words.map((_, row) => row);
const foldedWords = data.words.map((word) => word.toLowerCase());
const grey = data.palette.length - 1; // for all classes past the commonest
let chosenClass = null;

function unpacked(text, Numbers) {
  return new Numbers(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// Plotly reads tags and entities in its labels.
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function colourColumn() {
  return data.columns[byId("colour").value];
}

function cell(column, row) {
  const value = column.values[row];
  if (column.classes) return column.classes[value];
  if (Number.isNaN(value)) return "";
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
}

function sentence(row) {
  return [data.before[row], element("mark", data.words[row]), data.after[row]];
}

// The rows that the search and the legend pick out. A whole word wins over those that it begins.
function pickedRows() {
  const sought = byId("search").value.trim().toLowerCase();
  const column = colourColumn();
  const rows = chosenClass === null ? everyRow : everyRow.filter((row) => column.values[row] === chosenClass);
  if (!sought) return rows;
  const exact = rows.filter((row) => foldedWords[row] === sought);
  return exact.length ? exact : rows.filter((row) => ` ${foldedWords[row]}`.includes(` ${sought}`));
}

function trace(rows, marker, isLabelled = false) {
  const layer = data.layers[byId("layer").value];
  return {
    type: everyRow.length > MOST_IN_SVG && !isLabelled ? "scattergl" : "scatter",
    mode: isLabelled ? "markers+text" : "markers",
    x: Float32Array.from(rows, (row) => layer.x[row]),
    y: Float32Array.from(rows, (row) => layer.y[row]),
    text: isLabelled ? rows.map((row) => plain(data.words[row].slice(0, 30))) : undefined,
    textposition: "top center",
    hoverinfo: "none",
    marker: { size: Math.max(3, Math.min(9, 15 - 2.5 * Math.log10(rows.length + 1))), opacity: 0.8, ...marker },
    meta: { rows: () => rows },
  };
}

function colouredTraces(rows) {
  const column = colourColumn();
  const isLabelled = rows.length <= MOST_LABELLED;
  if (!column) return [trace(rows, { color: data.palette[0] }, isLabelled)];
  if (column.classes) {
    const rowsOfColour = data.palette.map(() => []);
    for (const row of rows) rowsOfColour[Math.min(column.values[row], grey)].push(row);
    const traces = rowsOfColour.map((own, i) => trace(own, { color: data.palette[i] }, isLabelled));
    return [traces[grey], ...traces.slice(0, grey)];
  }
  const lacking = rows.filter((row) => Number.isNaN(column.values[row]));
  const valued = rows.filter((row) => !Number.isNaN(column.values[row]));
  const defined = column.values.filter((value) => !Number.isNaN(value));
  const scale = {
    color: Float64Array.from(valued, (row) => column.values[row]),
    cmin: defined.reduce((a, b) => Math.min(a, b), Infinity),
    cmax: defined.reduce((a, b) => Math.max(a, b), -Infinity),
    colorscale: "Viridis",
    colorbar: { title: { text: plain(column.name), side: "right" }, thickness: 12, len: 0.6, outlinewidth: 0 },
  };
  return [trace(lacking, { color: data.palette[grey] }, isLabelled), trace(valued, scale, isLabelled)];
}

function draw() {
  const rows = pickedRows();
  const isPicking = rows.length < everyRow.length;
  const rest = isPicking ? [{ ...trace(everyRow, { color: FADED }), hoverinfo: "skip" }] : [];
  const [xaxis, yaxis] = data.axisNames.map((name) => ({ title: { text: plain(name) }, zeroline: false }));
  const layout = {
    xaxis,
    yaxis,
    showlegend: false,
    hovermode: "closest",
    dragmode: "pan",
    margin: { l: 60, r: 20, t: 30, b: 50 },
    uirevision: `layer ${byId("layer").value}`, // keeps the zoom, until the layer and so the scale changes
  };
  const config = { responsive: true, scrollZoom: true, displaylogo: false, doubleClick: "autosize" };
  config.modeBarButtons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d", "toImage"]];
  byId("name").textContent = data.layers[byId("layer").value].name;
  byId("count").textContent = `${isPicking ? `${rows.length.toLocaleString("en")} of ` : ""}${everyRow.length.toLocaleString("en")} points`;
  byId("hits").replaceChildren(...(isPicking ? rows.slice(0, MOST_LISTED) : []).map((row) => element("li", ...sentence(row))));
  return Plotly.react(plot, [...rest, ...colouredTraces(rows)], layout, config);
}

function drawLegend() {
  const column = colourColumn();
  const counts = (column?.classes ?? []).map(() => 0);
  if (column?.classes) for (const value of column.values) counts[value] += 1;
  const buttons = counts.slice(0, MOST_LISTED).map((count, i) => {
    const swatch = element("i");
    swatch.style.background = data.palette[Math.min(i, grey)];
    const name = column.classes[i].slice(0, 80) || "(empty)";
    const button = element("button", swatch, element("span", name), element("small", count.toLocaleString("en")));
    button.setAttribute("aria-pressed", i === chosenClass);
    button.onclick = () => chooseClass(i === chosenClass ? null : i);
    return button;
  });
  const more = counts.length > MOST_LISTED ? [element("small", `and ${counts.length - MOST_LISTED} more`)] : [];
  byId("legend").replaceChildren(...buttons, ...more);
}

function chooseClass(number) {
  chosenClass = number;
  drawLegend();
  drawSoon();
}

// Typing or sliding may ask for many pictures while one is drawn. Only the last is worth drawing.
let waiting = null;
function drawSoon() {
  cancelAnimationFrame(waiting);
  waiting = requestAnimationFrame(draw);
}

function showTip({ points: [point], event }) {
  const row = point.data.meta.rows()[point.pointIndex];
  const columns = [...new Set([colourColumn(), ...data.columns])].filter(Boolean);
  const details = columns.map((column) => [column.name, cell(column, row)]).filter(([, text]) => text && text.length <= 40);
  const line = details.slice(0, MOST_DETAILS).map(([name, text]) => `${name}: ${text}`).join(" · ");
  const tip = byId("tip");
  tip.replaceChildren(...sentence(row), element("small", line));
  tip.hidden = false;
  const below = event.clientY + 16;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 16, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - 16 - tip.offsetHeight}px`;
}

for (const layer of data.layers) {
  layer.x = unpacked(layer.x, Float32Array);
  layer.y = unpacked(layer.y, Float32Array);
}
for (const column of data.columns) column.values = unpacked(column.values, Float64Array);

byId("layer").max = data.layers.length - 1;
byId("layer").value = data.layers.length - 1;
byId("layers").hidden = data.layers.length === 1;
byId("colour").append(new Option("nothing", -1));
data.columns.forEach(({ name }, i) => byId("colour").append(new Option(name, i, false, name === data.colourBy)));
byId("layer").oninput = drawSoon;
byId("search").oninput = drawSoon;
byId("colour").onchange = () => chooseClass(null);

drawLegend();
draw().then(() => {
  plot.on("plotly_hover", showTip);
  plot.on("plotly_unhover", () => (byId("tip").hidden = true));
});
