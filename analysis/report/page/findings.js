// The top of the page: what was run, and what is wrong with it.

const TIGHT_SHARE = 0.9;

function describeInput({facts, context, runs, cases: own}) {
  const {gpu, git, mode, defects} = facts;
  return [
    gpu && (mode === 'planned' ? `planned for ${gpu.name}, not run` : gpu.name),
    `${commas(own.length)} ${own.length === 1 ? 'case' : 'cases'}`,
    runs > 1 && `${runs} runs`,
    git && `${git.branch} ${git.commit.slice(0, 7)}${git.dirty ? ' with local edits' : ''}`,
    defects.length > 0 && `${defects.length} ${defects.length === 1 ? 'defect' : 'defects'} switched on`,
    context.date?.slice(0, 10),
  ].filter(Boolean).join(' · ');
}

const header = () => html('header', {}, html('h1', {}, 'Headroom report'), inputs.map(input =>
    html('p', {}, swatch(input.index), html('b', {}, input.label), ' ', html('span', {class: 'faint'}, describeInput(input)))));

const entry = ({name, details, commands}) => html('div', {class: 'entry'},
    html('details', {}, html('summary', {title: 'The commands to rerun it and to profile it'}, html('code', {}, name)),
        commandLines(commands)),
    details.map(detail => html('p', {}, detail)));

function group({title, is_regression: bad, cases: count, advice, entries, open = bad}) {
  const good = ['fixed', 'faster', 'less_memory', 'edge_farther'].includes(title);
  const rest = count > entries.length && `\`headroom compare --all\` lists more than these ${entries.length}`;
  const summary = html('summary', {}, tag(title, bad ? 'bad' : good ? 'good' : 'warn'), ` ${commas(count)} `,
      count === 1 ? 'case' : 'cases', html('span', {class: 'faint'}, [advice, rest].map(text => text && ` · ${text}`)));
  return fewAtATime(html('details', {class: 'group', open: open && ''}, summary), entries, 3, entry);
}

function comparisonCard(comparison, index) {
  const {verdict, tally, closing, objections, notes, differences, sections} = comparison;
  const tone = {pass: 'good', regression: 'bad', incomparable: 'warn'}[verdict];
  return card(`comparison-${index + 1}`, `${inputs[index + 1].label} against ${inputs[0].label}`,
      [tag(verdict, tone), html('span', {class: 'faint'}, tally)],
      objections.map(text => html('p', {class: 'objection'}, text)),
      differences.map(([what, base, next]) => html('p', {}, html('b', {}, what), `: ${base} → ${next}`)),
      faint([...notes, closing].join(' ')), sections.map(group));
}

/** Only of kernels that were seen to grow. One that always asks for the same is full by design, and no nearer to failing. */
function nearTheLimit(members) {
  const launches = groupBy(members.flatMap(c => c.launches), launch => launch.kernel);
  const growing = new Set([...launches].filter(([, own]) => distinct(own.map(sharedBytes)).length > 1).map(([kernel]) => kernel));
  return members.filter(c => !c.failed && growing.has(c.fullest?.kernel) && sharedShare(c.fullest) >= TIGHT_SHARE);
}

/** For an input that no comparison speaks for: its failures, and what is close to failing. */
function standingCard(input) {
  const section = (title, bad, members, detailOf) => members.length > 0 && group({
    title, is_regression: bad, open: true, cases: members.length,
    entries: members.map(c => ({name: c.name, details: [detailOf(c)], commands: c.commands})),
  });
  const failed = input.cases.filter(c => c.failed);
  const tight = nearTheLimit(input.cases);
  return card(`findings-${input.index}`, overlaid ? `Findings in ${input.label}` : 'Findings',
      failed.length ? tag(`${commas(failed.length)} failed`, 'bad') : tag('no case failed', 'good'),
      input.caveats.map(text => html('p', {class: 'objection'}, text)),
      [...groupBy(failed, c => c.status)].map(([status, members]) => section(status, true, members, c => c.message)),
      section('near the shared-memory limit', false, tight, ({fullest}) =>
          `${fullest.kernel} takes ${commas(sharedBytes(fullest))} of ${commas(fullest.shared_limit_bytes)} B`));
}

function findingCards() {
  const compared = comparison => comparison.verdict !== 'incomparable';
  const alone = inputs.filter(({index}) => index === 0 ? !comparisons.some(compared) : !compared(comparisons[index - 1]));
  return [comparisons.map(comparisonCard), alone.map(standingCard)];
}
