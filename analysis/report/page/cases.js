// The page's data: one entry for each case of each input.

const {inputs, comparisons, metrics} = JSON.parse(document.getElementById('data').textContent);

const DEFAULT_SHARED_BYTES = 49152;
const SWEPT_AXES = ['context', 'batch', 'beams'];

const sharedBytes = launch => launch.static_shared_bytes + launch.dynamic_shared_bytes;
const sharedShare = launch => sharedBytes(launch) / (launch.shared_limit_bytes || Infinity);

function toCase({row, commands}, input) {
  const {params, status, launches = [], workspace = [], notes = [], ceiling} = row.headroom;
  const numeric = Object.keys(params).filter(key => typeof params[key] === 'number');
  return {
    input, commands, row, params, status, launches, notes, ceiling,
    name: row.name,
    failed: Boolean(row.error_occurred),
    message: row.error_message ?? row.skip_message,
    time: row.real_time || undefined,
    bandwidth: row.bytes_per_second,
    flops: row.flops_per_second,
    skippedShare: row.skipped_share,
    skipError: row.skip_error,
    workspace: row.workspace_peak_bytes,
    regions: workspace,
    fullest: [...launches].sort((a, b) => sharedShare(b) - sharedShare(a))[0],
    /** The axes that it can be plotted along. In another tool's file, that is every number in its name. */
    axes: input.ours ? SWEPT_AXES.filter(axis => numeric.includes(axis)) : numeric,
  };
}

inputs.forEach((input, index) => {
  input.index = index;
  input.facts = input.context.headroom;
  input.cases = input.cases.map(entry => toCase(entry, input));
});
const cases = inputs.flatMap(input => input.cases);
const overlaid = inputs.length > 1;

/** What is the same in all cases that differ from this one only along `axes`. */
function familyOf(c, axes) {
  const parts = c.input.ours ? c.name.split('/')
                             : Object.entries(c.params).map(([key, value]) => key === 'op' ? value : `${key}:${value}`);
  return parts.filter(part => !axes.some(axis => String(part).startsWith(axis + ':'))).join(' ');
}

const valuesOf = (members, axis) => distinct(members.map(c => c.params[axis])).sort(ascending);

const anyFails = members => members.some(c => c.failed);

/** [name, cases] pairs, the largest first. */
const families = (members, axesOf) =>
    [...groupBy(members, c => familyOf(c, axesOf(c)))].sort(([, a], [, b]) => b.length - a.length);

/** How to label, read and print one of the metrics in analysis/result/metrics.hpp. */
function metric(key) {
  const {label, unit, better} = metrics[key];
  const format = {'B': bytes, 'B/s': byteRate, 'FLOP/s': flopRate, 'fraction': percent}[unit] ?? duration;
  const value = c => key === 'time' ? c.time : c.row[key] && c.row[key] * (unit === 'ms' ? 1000 : 1);
  return {title: label, hint: `${better} is better`, kind: 'number', value, show: format};
}

const toneOf = c => c.failed ? 'bad' : c.status === 'ok' ? 'good' : '';
const inputLabel = input => overlaid && [swatch(input.index), input.label];
const commandLines = commands => commands.filter(Boolean).map(command => html('pre', {}, command));
