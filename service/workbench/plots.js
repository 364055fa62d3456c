// What each chart shows. Each function gives a description for `figure` to draw.

import { COLOURS, escaped, rule, shade } from "./figure.js";
import { count, number, words } from "./format.js";

// More points than this make an SVG slow, and WebGL charts need eval.
const MAX_POINTS = 1500;
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1).trimEnd()}…` : text);

function ends(values, margin) {
  const [low, high] = [least(values), greatest(values)];
  const room = margin * (high - low) || 1;
  return [low - room, high + room];
}

export const nullDistribution =
  ({ distribution, statistic, exact }) =>
  (width) => {
    const { values, probabilities, in_tail: inTail, binned, sampled } = distribution;
    const observed = [statistic.value].filter(Number.isFinite);
    const visible = greatest(probabilities) * 1e-4;
    const shown = values.filter((_, at) => probabilities[at] >= visible);
    const range = ends([...shown, ...observed], 0.04 + 0.5 / shown.length);
    const gap = least(shown.slice(1).map((value, at) => value - shown[at]));
    const span = range[1] - range[0];
    const bars = (name, tail, color) => {
      const kept = (_, at) => inTail[at] === tail;
      const [x, y] = [values.filter(kept), probabilities.filter(kept)];
      const hovertext = x.map((value, at) => `${number(value, 5)}: probability ${number(y[at])}`);
      const size = Math.min(Math.max(0.85 * gap, (1.5 * span) / width), span / 8);
      return {
        type: "bar",
        name,
        x,
        y,
        width: size,
        marker: { color, line: { width: 0 } },
        hovertext,
        hoverinfo: "text",
      };
    };
    // A tail's own bars are often too low to see.
    const [first, last] = [inTail.indexOf(false), inTail.lastIndexOf(false)];
    const between = (at) => (values[at - 1] + values[at]) / 2;
    const tails = [
      first > 0 && shade(range[0], between(first)),
      last >= 0 && last < values.length - 1 && shade(between(last + 1), range[1]),
    ].filter((tail) => tail && tail.x0 < tail.x1);
    const label = (x) => ({ x, y: 1, yref: "paper", yanchor: "bottom", text: "observed", showarrow: false });
    return {
      traces: [bars("Less extreme", false, COLOURS.quiet), bars("At least as extreme", true, COLOURS.accent)],
      layout: {
        barmode: "overlay",
        margin: { l: 8, r: 24, t: 24, b: 8 },
        xaxis: { title: escaped(words(statistic.name)), range, showgrid: false },
        yaxis: { title: "Probability" },
        shapes: [...tails, ...observed.map((x) => rule("x", x, { color: COLOURS.ink, dash: "dot" }))],
        annotations: observed.map(label),
      },
      caption: [
        "Orange marks the outcomes at least as extreme as the one observed.",
        exact.two_sided === "central" && "The p-value is twice the smaller tail, so it need not equal their sum.",
        Number.isFinite(exact.nuisance) && `Drawn at a reference risk of ${number(exact.nuisance)}.`,
        sampled && "This is a random sample from the distribution.",
        binned && "Nearby values are grouped.",
      ]
        .filter(Boolean)
        .join(" "),
    };
  };

const ticksAt = (ratios) => ({
  tickvals: ratios.map(Math.log10),
  ticktext: ratios.map((ratio) => (Math.abs(Math.log10(ratio)) > 4 ? ratio.toExponential(0) : `${+ratio.toFixed(9)}`)),
});

/** Round ratios for an axis that is laid out in their logarithms. */
function ratioTicks([low, high], most) {
  if (high - low < 0.5) {
    const unit = 10 ** Math.floor(Math.log10((10 ** high - 10 ** low) / most));
    const step = unit * [2, 5, 10].find((size) => size * unit * most >= 10 ** high - 10 ** low);
    return ticksAt(Array.from({ length: Math.floor(most) + 1 }, (_, at) => (Math.ceil(10 ** low / step) + at) * step));
  }
  const powers = Array.from({ length: Math.ceil(high) - Math.floor(low) + 1 }, (_, at) => Math.floor(low) + at);
  const inView = (ratio) => ratio >= 10 ** low && ratio <= 10 ** high;
  const within = (steps) => powers.flatMap((power) => steps.map((step) => step * 10 ** power)).filter(inView);
  const sparse = powers.filter((power) => power % Math.ceil(powers.length / most) === 0);
  const ratios = [
    [1, 1.5, 2, 3, 5, 7],
    [1, 2, 5],
    [1, 3],
  ]
    .map(within)
    .find(({ length }) => length <= most);
  return ticksAt(ratios ?? sparse.map((power) => 10 ** power));
}

const forestHeight = (rows) => 76 + rows * (rows > 8 ? 22 : 34);

/** Each row has a `label`, a `value` with `lower` and `upper`, its `text`, and may be a `summary` or `marked`. */
export const forest =
  (rows, { axis, ratio = false, caption }) =>
  (width) => {
    const scaled = (value) => (value === null ? NaN : ratio ? Math.log10(value) : Number(value));
    const places = rows.map(({ value, lower, upper }) => [value, lower, upper].map(scaled));
    const range = ends([0, ...places.flat().filter(Number.isFinite)], 0.08);
    const clipped = (at) => Math.min(Math.max(at, range[0]), range[1]);
    const traces = rows.flatMap((row, y) => {
      const [value, ...limits] = places[y];
      const color = row.marked ? COLOURS.accent : COLOURS.main;
      const shared = { type: "scatter", hoverinfo: "text", hovertext: `${escaped(row.label)}<br>${escaped(row.text)}` };
      const arrows = {
        color,
        symbol: ["triangle-left", "triangle-right"],
        size: limits.map((at) => (Math.abs(at) === Infinity ? 9 : 0)),
        opacity: 1,
      };
      const marker = { color, symbol: row.summary ? "diamond" : "square", size: row.summary ? 13 : 8 };
      return [
        {
          ...shared,
          x: limits.map(clipped),
          y: [y, y],
          mode: "lines+markers",
          line: { color, width: 1.5 },
          marker: arrows,
          cliponaxis: false,
        },
        { ...shared, x: [Number.isFinite(value) ? value : null], y: [y], mode: "markers", marker },
      ];
    });
    const ticktext = rows.map(({ label }) => escaped(shortened(label, Math.floor(width / 16))));
    const unbounded = places.flat().some((at) => Math.abs(at) === Infinity);
    return {
      traces,
      layout: {
        height: forestHeight(rows.length),
        xaxis: {
          title: axis,
          range,
          nticks: 7,
          tickangle: 0,
          ...(ratio && ratioTicks(range, Math.max(4, width / 80))),
        },
        yaxis: {
          tickvals: [...rows.keys()],
          ticktext,
          range: [rows.length - 0.4, -0.6],
          tickfont: { size: rows.length > 8 ? 10.5 : 12 },
          showgrid: false,
        },
        shapes: [rule("x", 0)],
      },
      caption: caption + (unbounded ? " An arrow marks an interval with no end on that side." : ""),
    };
  };

/** A point has a `label`, `text`, `x` and `y`, and may be `marked`. It stands beside a forest of `rows`. */
export const volcano =
  (all, { axis, level, rows, caption }) =>
  () => {
    const places = Map.groupBy(
      all.filter(({ x }) => x !== null),
      ({ x, y }) => `${x} ${y}`,
    );
    const piles = [...places.values()].sort(([a], [b]) => b.y - a.y).slice(0, MAX_POINTS);
    const describe = ([{ label, text }, ...rest]) =>
      `${escaped(label)}${rest.length ? ` and ${count(rest.length)} more` : ""}<br>${escaped(text())}`;
    const threshold = -Math.log10(level);
    const reach = 1.12 * greatest([1, ...piles.map(([{ x }]) => Math.abs(x))]);
    const top = 1.1 * greatest([threshold, ...piles.map(([{ y }]) => y)]);
    // Only the leading points are named, and none so near in height that the names would collide.
    const named = [];
    for (const [point] of piles.slice(0, 8)) {
      if (point.y >= threshold + top / 40 && named.every(({ y }) => y - point.y > top / 22)) named.push(point);
    }
    const name = ({ x, y, label }) => ({
      x,
      y,
      text: escaped(shortened(label, 26)),
      showarrow: false,
      xanchor: x > 0 ? "right" : "left",
      xshift: x > 0 ? -6 : 6,
      font: { size: 10 },
      bgcolor: "rgba(255, 255, 255, 0.85)",
    });
    const color = piles.map(([{ marked }]) => (marked ? COLOURS.accent : COLOURS.main));
    const trace = {
      type: "scatter",
      mode: "markers",
      x: piles.map(([{ x }]) => x),
      y: piles.map(([{ y }]) => y),
      hovertext: piles.map(describe),
      hoverinfo: "text",
      marker: { color, size: 8, opacity: 0.8, line: { color: "white", width: 0.5 } },
    };
    const thinned = places.size > MAX_POINTS ? ` Only the ${count(MAX_POINTS)} highest points are drawn.` : "";
    return {
      traces: [trace],
      layout: {
        height: Math.max(300, forestHeight(rows)),
        xaxis: { title: axis, range: [-reach, reach] },
        yaxis: { title: "−log₁₀ p, unadjusted", range: [-top / 30, top] },
        shapes: [rule("x", 0), rule("y", threshold, { dash: "dot" })],
        annotations: named.map(name),
      },
      caption: `${caption} The dotted line is p\u00a0=\u00a0${level}.${thinned}`,
    };
  };

export const band =
  (name, { cdf, probability_above: { threshold } }) =>
  () => {
    const curve = (label, y, color) => {
      const hovertext = y.map((share, at) => `${label} at ${number(cdf.values[at])}: ${number(share)}`);
      return {
        type: "scatter",
        mode: "lines",
        name: label,
        x: cdf.values,
        y,
        line: { color },
        hovertext,
        hoverinfo: "text",
      };
    };
    const shading = { fill: "tonexty", fillcolor: "rgba(31, 85, 130, 0.13)" };
    return {
      traces: [curve("Lower", cdf.lower, COLOURS.main), { ...curve("Upper", cdf.upper, COLOURS.accent), ...shading }],
      layout: {
        showlegend: true,
        xaxis: { title: words(name), range: ends(cdf.values, 0.01) },
        yaxis: { title: "Cumulative probability", range: [-0.02, 1.02] },
        shapes: [rule("x", threshold, { dash: "dot" })],
      },
      caption: "Every prior's posterior distribution function lies in the band. The dotted line is the threshold.",
    };
  };
