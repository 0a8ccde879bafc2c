// One chart of lines and points, redrawn at whatever width it is given.

const DASHES = ['', '6 4', '2 3', '9 3 2 3'];

/** A scale over `values`: `place` maps a value to [0, 1]. */
function scaleOf(values, {log, ticks, leastMargin = 1.5}) {
  let low = values.reduce((a, b) => Math.min(a, b));
  let high = values.reduce((a, b) => Math.max(a, b));
  if (!log || low <= 0) {
    const rough = (high || 1) / 5;
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = decade * [1, 2, 5, 10].find(multiple => multiple * decade >= rough);
    const top = Math.max(high * 1.1, step);
    return {place: value => value / top, ticks: ticks ?? Array.from({length: 1 + Math.floor(top / step)}, (_, i) => i * step)};
  }
  const margin = Math.max((high / low) ** 0.06, high / low < 1.5 ? leastMargin : 1);
  low /= margin;
  high *= margin;
  const multiples = high / low > 300 ? [1] : high / low > 8 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const round = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.min(Math.log10(high), 308); ++power) {
    round.push(...multiples.map(multiple => multiple * 10 ** power).filter(value => value >= low && value <= high));
  }
  return {place: value => Math.log(value / low) / Math.log(high / low), ticks: ticks ?? round};
}

/** The ticks whose labels have room. */
function spaced(ticks, position, room) {
  const kept = [];
  for (const tick of ticks) {
    if (!kept.length || Math.abs(position(tick) - position(kept.at(-1))) >= room(tick, kept.at(-1))) kept.push(tick);
  }
  return kept;
}

const cross = (x, y) => svg('path', {class: 'cross', d: `M${x - 4},${y - 4}l8,8m0,-8l-8,8`});
const strokeOf = line => ({stroke: colour(line.colour), 'stroke-width': 2, 'stroke-dasharray': DASHES[(line.dash ?? 0) % 4], fill: 'none'});

function drawChart({title, x, y, lines, limits = []}, width) {
  const box = {left: y.labelWidth ?? 58, right: width - 14, top: 18, bottom: (y.height ?? 210) - 36};
  const points = lines.flatMap(line => line.points);
  const corners = limits.flatMap(limit => limit.corners ?? []);
  const xs = scaleOf([...points, ...corners].map(point => point.x), x);
  const heights = [...points, ...corners, ...limits].map(point => point.y).filter(Number.isFinite);
  const ys = scaleOf(heights, y);
  const across = value => box.left + xs.place(value) * (box.right - box.left);
  // A failure with no value of its own sits above the plot.
  const up = value => Number.isFinite(value) ? box.bottom - ys.place(value) * (box.bottom - box.top) : 7;
  const path = list => list.map((point, i) => {
    const joined = Number.isFinite(point.y) && Number.isFinite(list[i - 1]?.y);
    return `${joined ? 'L' : 'M'}${across(point.x)},${up(point.y)}`;
  }).join('');
  const level = (value, kind) => svg('line', {class: kind, x1: box.left, x2: box.right, y1: up(value), y2: up(value)});
  const labelRoom = (a, b) => 8 + 3.4 * (x.format(a).length + x.format(b).length);

  // Later inputs get smaller dots, so that equal results do not hide each other.
  const marker = (point, line) => svg('g', {}, svg('title', {}, point.label),
      point.failed ? cross(across(point.x), up(point.y))
                   : svg('circle', {cx: across(point.x), cy: up(point.y), r: line.radius ?? 3.5, fill: colour(line.colour)}));

  return svg('svg', {width, height: box.bottom + 36, role: 'img', 'aria-label': title},
      spaced(ys.ticks, up, () => 18).map(tick =>
          [level(tick, 'rule'), svg('text', {x: box.left - 6, y: up(tick) + 4, 'text-anchor': 'end'}, y.format(tick))]),
      spaced(xs.ticks, across, labelRoom).map(tick =>
          svg('text', {x: across(tick), y: box.bottom + 16, 'text-anchor': 'middle'}, x.format(tick))),
      svg('text', {x: (box.left + box.right) / 2, y: box.bottom + 32, 'text-anchor': 'middle'}, x.title),
      limits.map(limit => [
        limit.corners ? svg('path', {class: 'limit', d: path(limit.corners)}) : level(limit.y, 'limit'),
        svg('text', limit.corners ? {x: box.right, y: up(limit.y) - 5, 'text-anchor': 'end'} : {x: box.left + 3, y: up(limit.y) - 4},
            limit.label)]),
      lines.map(line => !line.scatter && svg('path', {d: path(line.points), ...strokeOf(line)})),
      [false, true].map(failed => lines.map(line =>
          line.points.filter(point => line.radius !== 0 && Boolean(point.failed) === failed).map(point => marker(point, line)))));
}

/** Nothing, if no point has a value. */
function chart(spec) {
  if (!spec.lines.some(line => line.points.some(point => Number.isFinite(point.y)))) return null;
  const frame = html('div', {class: 'chart'});
  let drawnWidth = 0;
  const draw = width => {
    if (width === drawnWidth || width === 0) return;
    fill(frame, html('h3', {}, spec.title), drawChart(spec, drawnWidth = width), spec.legend);
  };
  draw(270);
  new ResizeObserver(() => requestAnimationFrame(() => draw(frame.clientWidth))).observe(frame);
  return frame;
}

function legend(lines, anyFailed) {
  const key = (mark, label) => html('span', {}, svg('svg', {width: 26, height: 10}, mark), label);
  return html('div', {class: 'legend'},
      lines.map(line => line.label && (line.scatter ? html('span', {}, swatch(line.colour), line.label)
                                                    : key(svg('path', {d: 'M0,5h21', ...strokeOf(line)}), line.label))),
      anyFailed && key(cross(12, 5), 'failed'));
}
