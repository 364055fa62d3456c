// A frame for one Plotly chart. The library is large, so it is loaded with the first.

import { element, fill } from "./dom.js";
import { errorText } from "./problems.js";

export const COLOURS = { main: "#1f5582", accent: "#b8501e", quiet: "#a9bccd", ink: "#1d2733", grid: "#e9edf1" };

// The buttons are listed, so that none that links or uploads to Plotly's site can appear.
const CONFIG = {
  modeBarButtons: [["toImage"]],
  showSendToCloud: false,
  plotlyServerURL: "",
  displaylogo: false,
  typesetMath: false,
  showTips: false,
  responsive: true,
  toImageButtonOptions: { filename: "urnstat", scale: 2 },
};
const AXIS = { fixedrange: true, automargin: true, zeroline: false, ticklabelstandoff: 5, gridcolor: COLOURS.grid };

let loading;
function loadPlotly() {
  loading ??= new Promise((onload, reject) => {
    const onerror = () => {
      loading = undefined;
      reject(new Error("The plotting library could not be loaded"));
    };
    document.head.append(element("script", { src: new URL("plotly.min.js", import.meta.url), onload, onerror }));
  });
  return loading;
}

/** Plotly reads tags, entities and %{…} in any label. */
export const escaped = (text) => text.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** The place of a shape that runs right across the chart, between two values of an axis. */
function across(axis, from, to) {
  const other = axis === "x" ? "y" : "x";
  return { [`${axis}0`]: from, [`${axis}1`]: to, [`${other}ref`]: "paper", [`${other}0`]: 0, [`${other}1`]: 1 };
}

export function rule(axis, at, line = {}) {
  return { type: "line", layer: "above", ...across(axis, at, at), line: { color: "#6b7785", width: 1, ...line } };
}

export function shade(from, to) {
  const look = { fillcolor: COLOURS.accent, opacity: 0.07, line: { width: 0 } };
  return { type: "rect", layer: "below", ...across("x", from, to), ...look };
}

/** `draw` takes a function from the width in pixels to `{traces, layout, caption}`. */
export function figure(title) {
  const chart = element("div", { class: "chart" });
  const legend = element("p", { class: "hint" });
  const node = element("figure", {}, element("figcaption", {}, title), chart, legend);
  let latest;

  async function render() {
    try {
      await loadPlotly();
    } catch (error) {
      fill(chart, errorText(error.message));
      return;
    }
    if (!chart.isConnected) return;
    const {
      traces,
      layout: { xaxis, yaxis, height = 280, ...layout },
      caption,
    } = latest(chart.clientWidth);
    const titled = ({ title: text, ...axis }) => ({
      ...AXIS,
      ...axis,
      title: { text, standoff: 10, font: { size: 12 } },
    });
    legend.textContent = caption;
    chart.style.height = `${height}px`;
    const look = {
      font: { family: getComputedStyle(chart).fontFamily, size: 12, color: COLOURS.ink },
      margin: { l: 8, r: 12, t: 16, b: 8 },
      hoverlabel: { bgcolor: "white", bordercolor: COLOURS.quiet, font: { color: COLOURS.ink }, align: "left" },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
      hovermode: "closest",
      dragmode: false,
      showlegend: false,
    };
    await Plotly.react(
      chart,
      traces,
      { ...look, ...layout, height, xaxis: titled(xaxis), yaxis: titled(yaxis) },
      CONFIG,
    );
  }

  return {
    node,
    draw(describe) {
      latest = describe;
      render();
      return node;
    },
  };
}

/** A chart listens to the window until it is purged. */
export function releaseFigures(root) {
  for (const chart of root.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
}
