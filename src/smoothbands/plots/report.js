// Draws the scenes that charts.py describes. x is always a number here; for dates, milliseconds on the data's own clock.
"use strict";
const content = JSON.parse(document.getElementById("content").textContent);
const MOST_MARKERS = 10000, MOST_ERROR_BARS = 3000, CELLS = [240, 140];
const arrays = content.arrays.map(({base, unit, size, bytes}) => {
  const buffer = Uint8Array.from(atob(bytes), character => character.charCodeAt(0)).buffer;
  return size === 8 ? new Float64Array(buffer) : Float64Array.from(new Float32Array(buffer), value => base + unit * value);
});
const narrow = () => innerWidth < 600, touch = matchMedia("(pointer: coarse)").matches;
const escaped = text => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const faded = (colour, opacity) => `rgba(${[1, 3, 5].map(k => parseInt(colour.slice(k, k + 2), 16))},${opacity})`;

// Plotly would read a number as an instant in the reader's time zone. Text without a zone is shown as it is.
const dateText = time => new Date(Math.round(time)).toISOString().replace("T", " ").replace(/( 00:00:00)?(\.000)?Z$/, "");
const dateNumber = text => Date.parse(text.replace(" ", "T").replace(/T\d\d$/, "$&:00") + (text.length > 10 ? "Z" : ""));

function wrapped(text, room) {
  const letters = Math.max(12, Math.floor(room / 7.5));
  return (text.match(new RegExp(`.{1,${letters}}(\\s|$)|.{${letters}}`, "gsu")) || []).map(escaped).join("<br>");
}

function firstAtLeast(values, target) {
  let low = 0, high = values.length;
  while (low < high) values[(low + high) >> 1] < target ? low = ((low + high) >> 1) + 1 : high = (low + high) >> 1;
  return low;
}

class Chart {
  constructor(name, scene) {
    Object.assign(this, {scene, element: document.getElementById(name), view: scene.x.view, heights: null, extra: [], marker: null});
    this.shown = scene.x.dates ? dateText : value => value;
    const ends = scene.layers.filter(layer => "x" in layer).flatMap(layer => [arrays[layer.x][0], arrays[layer.x].at(-1)]);
    this.whole = [Math.min(...ends.filter(Number.isFinite)), Math.max(...ends.filter(Number.isFinite))];
    this.draw();
    if (scene.x.ticks) return;
    this.element.on("plotly_relayout", change => this.follow(change));
    const keys = {ArrowLeft: "left", ArrowRight: "right", "+": "in", "=": "in", "-": "out", 0: "all"};
    this.element.onkeydown = event => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.move(keys[event.key]);
    };
    document.querySelector(`[data-chart="${name}"]`).onclick = event => event.target.value && this.move(event.target.value);
  }

  move(how) {
    const [low, high] = this.view || this.whole, width = high - low;
    const steps = {left: [-.25, -.25], right: [.25, .25], in: [.25, -.25], out: [-.5, .5]}[how];
    this.view = steps ? [low + steps[0] * width, high + steps[1] * width] : this.scene.x.view;
    if (!steps) this.heights = null;
    this.draw();
  }

  follow(change) {
    const {xaxis, yaxis} = this.element.layout;
    if (!Object.keys(change).some(key => /^[xy]axis\.(auto)?range/.test(key))) return;
    this.view = xaxis.autorange ? null : xaxis.range.map(end => typeof end === "string" ? dateNumber(end) : end);
    this.heights = yaxis.autorange ? null : [...yaxis.range];
    this.draw();
  }

  points(layer) {
    const all = arrays[layer.x], [low, high] = this.view && all.length > MOST_MARKERS ? this.view : [-Infinity, Infinity];
    const part = [firstAtLeast(all, low), firstAtLeast(all, high)];
    const x = all.subarray(...part), y = arrays[layer.y].subarray(...part);
    if (x.length > MOST_MARKERS) return this.shading(layer, x, y);
    const up = (layer.mark === "larger") !== this.scene.y.inverted;
    const symbol = {dot: "circle", ring: "circle-open", cross: "x-thin-open", tick: "line-ns-open", diamond: "diamond-open"}[layer.mark];
    const errors = layer.errors !== null && x.length <= MOST_ERROR_BARS;
    const across = Array.from(x, this.shown);
    return {
      x: across, y: Array.from(y), mode: "markers", hovertemplate: "%{text}<extra></extra>",
      text: across.map((place, k) => `${layer.mark === "diamond" && !this.scene.x.dates ? +place.toPrecision(9) : place}, ${+y[k].toPrecision(12)}`),
      marker: {color: layer.colour, symbol: symbol || (up ? "triangle-up-open" : "triangle-down-open"), size: layer.mark === "dot" ? 4 : 9, opacity: layer.mark === "dot" ? .7 : 1},
      error_y: errors ? {array: Array.from(arrays[layer.errors].subarray(...part)), color: "#bbb", thickness: .7, width: 0} : {visible: false},
    };
  }

  // Too many points to draw one by one are counted in cells, afresh for each view.
  shading(layer, x, y) {
    const ranges = [[x[0], x.at(-1)], y.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity])];
    const widths = ranges.map(([low, high], k) => (high - low || 1) / CELLS[k] * (1 + 1e-9));
    const counts = Array.from({length: CELLS[1]}, () => Array(CELLS[0]).fill(0));
    x.forEach((place, k) => counts[Math.floor((y[k] - ranges[1][0]) / widths[1])][Math.floor((place - ranges[0][0]) / widths[0])]++);
    const centres = k => Array.from({length: CELLS[k]}, (_, cell) => ranges[k][0] + widths[k] * (cell + .5));
    return {
      type: "heatmap", x: centres(0).map(this.shown), y: centres(1), z: counts.map(row => row.map(count => count ? Math.log(count) : null)),
      colorscale: [[0, "#cfcfcf"], [1, "#8a8a8a"]], showscale: false, hoverinfo: "skip", zorder: -1,
      name: layer.label && `${escaped(layer.label)}: zoom in for points`,
    };
  }

  trace(layer) {
    const common = {name: layer.label && escaped(layer.label), showlegend: layer.label !== null};
    if (layer.kind === "points") return {...common, ...this.points(layer)};
    if (layer.kind === "strips") return {...common, x: [null], y: [null], mode: "lines", line: {color: faded(layer.colour, layer.top === 1 ? .25 : 1), width: 7}};
    const x = Array.from(arrays[layer.x], this.shown);
    if (layer.kind === "ribbon") return {
      ...common, x: x.concat([...x].reverse()), y: [...arrays[layer.upper], ...arrays[layer.lower].slice().reverse()],
      mode: "none", fill: "toself", fillcolor: faded(layer.colour, layer.opacity), hoverinfo: "skip",
    };
    const dash = {solid: "solid", dashed: "dash", dotted: "dot"}[layer.dash];
    return {...common, x, y: Array.from(arrays[layer.y]), mode: "lines", hoverinfo: "skip", opacity: layer.opacity, line: {color: layer.colour, width: layer.width, dash}};
  }

  shapes() {
    const strips = this.scene.layers.filter(layer => layer.kind === "strips").flatMap(layer => Array.from(arrays[layer.starts], (start, k) => ({
      type: "rect", x0: this.shown(start), x1: this.shown(arrays[layer.ends][k]), yref: "paper", y0: layer.bottom, y1: layer.top,
      fillcolor: faded(layer.colour, layer.top === 1 ? .15 : 1), line: {width: 0}, layer: "below",
    })));
    return this.marker === null ? strips : [{type: "line", x0: this.marker, x1: this.marker, yref: "paper", y0: 0, y1: 1}];
  }

  axis({label, ticks}, room, more) {
    const logarithmic = ticks && {type: "log", tickvals: ticks, ticktext: ticks.map(String)};
    return {
      title: {text: wrapped(label, room), font: {size: 13}}, type: "linear", showgrid: false, zeroline: false, showline: true, ticks: "outside",
      automargin: true, exponentformat: "e", minexponent: 8, separatethousands: false, fixedrange: touch || narrow(), ...more, ...logarithmic,
    };
  }

  draw() {
    const {x, y, layers} = this.scene, {clientWidth, clientHeight} = this.element;
    const traces = [...layers, ...this.extra].map(layer => this.trace(layer));
    const range = this.view ? {range: this.view.map(this.shown), autorange: false} : {autorange: true};
    const heights = this.heights ? {range: this.heights, autorange: false} : {autorange: y.inverted ? "reversed" : true};
    Plotly.react(this.element, traces, {
      xaxis: this.axis(x, clientWidth - 90, {...range, ...x.dates && {type: "date"}}),
      yaxis: this.axis(y, clientHeight - (narrow() && this.scene.stops ? 220 : 120), {...heights, zeroline: y.zero}),
      shapes: this.shapes(), margin: {t: 10, r: 10, b: 45, l: 50}, dragmode: touch || narrow() || x.ticks ? false : "zoom", hovermode: "closest",
      legend: {orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", font: {size: narrow() ? 10 : 12}},
    }, {displayModeBar: false, showTips: false, showAxisRangeEntryBoxes: false, doubleClick: "autosize", responsive: true});
  }
}

const charts = Object.fromEntries(Object.entries(content.charts).map(([name, scene]) => [name, new Chart(name, scene)]));
for (const chart of Object.values(charts).filter(chart => chart.scene.stops)) {
  const {tag, stops} = chart.scene, slider = document.getElementById(`slider${tag}`), length = charts[`posterior${tag}`];
  slider.oninput = () => {
    const stop = stops[slider.value];
    Object.assign(chart, {extra: stop.layers}).draw();
    Object.assign(length, {marker: stop.length}).draw();
    document.getElementById(`position${tag}`).textContent = stop.text;
    slider.setAttribute("aria-valuetext", stop.text);
  };
  slider.oninput();
}
