// The page of `headroom history`: a chart of each figure of each case, those with steps first.

const {files, series, summary, notes, objections} = JSON.parse(document.getElementById('data').textContent);

const FORMATS = {s: value => duration(value * 1e6), ms: value => duration(value * 1e3), B: bytes};
const commitsDiffer = distinct(files.map(file => file.commit)).length > 1;
const fileLabel = ({commit, file}) => commitsDiffer && commit ? commit.slice(0, 7) : file.split('/').at(-1).slice(-16);

function seriesChart({label, unit, files: places, values, marks}) {
  const format = FORMATS[unit] ?? (value => commas(Math.round(value)));
  const points = values.map((y, i) => ({x: places[i], y, label: `${files[places[i]].file}: ${format(y)}`}));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const marked = points.filter(point => marks.some(mark => mark.file === point.x));
  return chart({
    title: label,
    x: {title: 'oldest to newest', ticks: [...files.keys()], format: place => fileLabel(files[place])},
    y: {log: true, leastMargin: 1.05, ticks: distinct([low, high]), format, labelWidth: 76},
    lines: [{colour: 0, radius: 1.5, points}, {colour: 1, radius: 5, scatter: true, points: marked}],
    legend: marks.map(mark => html('p', {}, tag(mark.text, mark.is_regression ? 'bad' : ''), ` at ${fileLabel(files[mark.file])}`)),
  });
}

const urgency = members => Math.max(0, ...members.flatMap(one => one.marks).map(mark => mark.is_regression ? 2 : 1));
const caseCard = members => card(undefined, members[0].name, faint(members[0].gpu), html('div', {class: 'grid'}, members.map(seriesChart)));
const byCase = [...groupBy(series, one => `${one.gpu}\n${one.name}`).values()].sort((a, b) => urgency(b) - urgency(a));

const main = fill(document.querySelector('main'), html('header', {}, html('h1', {}, 'Headroom history'), html('p', {}, summary),
    objections.map(text => html('p', {class: 'objection'}, text)), notes.map(faint)));
fewAtATime(main, byCase, 20, caseCard);
