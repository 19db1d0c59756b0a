// Where a step's time went, and the totals behind it.

const FEW_STEPS = 10;
const FEW_TOTALS = 6;

/**
 * @param {Breakdown} time
 * @param {number} scale the time that would fill the width
 * @param {Contents['parts']} parts
 */
function partsBar(time, scale, parts) {
    const present = parts.filter(({key}) => time.parts_ns[key] > 0);
    const figure = (/** @type {string} */ key) =>
        `${duration(time.parts_ns[key])}, ${percent(time.parts_ns[key], time.wall_ns)}`;
    const summary = present.map(({key, label}) => `${label} ${figure(key)}`).join('; ');
    return element(
        'div', {class: 'parts', role: 'img', 'aria-label': summary}, present.map(({key, label}) => {
            const piece = element('i');
            piece.style.width = extent(time.parts_ns[key], scale);
            piece.style.background = colourOf(key);
            return withTooltip(piece, () => [tooltipTitle(swatch(key), label), figure(key)]);
        }));
}

/**
 * @param {string[]} headings
 * @param {HTMLElement} body
 */
function table(headings, body) {
    const cells = headings.map(heading => element('th', {scope: 'col'}, heading));
    return element('table', '', element('thead', '', element('tr', '', cells)), body);
}

/** @param {(Child|Child[])[]} cells */
function tableRow(cells) {
    return element('tr', '', cells.map(cell => element('td', '', cell)));
}

/**
 * @param {Analysis} analysis
 * @param {Contents['parts']} parts
 * @param {Links|null} links
 */
function partsCard({total, steps, step_count: count}, parts, links) {
    const perStep = (/** @type {number} */ ns) => duration(ns / Math.max(count, 1));
    const rows = parts.filter(({key}) => total.parts_ns[key] > 0).map(({key, label}) => {
        return tableRow([
            [swatch(key), label], perStep(total.parts_ns[key]),
            percent(total.parts_ns[key], total.wall_ns)
        ]);
    });
    const sum = tableRow(['wall time', perStep(total.wall_ns), '100%']);
    sum.className = 'sum';

    const longest = steps.reduce((most, step) => Math.max(most, step.wall_ns), 0);
    const bars = element('div', 'step-bars');
    const more = fillWithFirst(bars, steps, FEW_STEPS, step => {
        const name = count === 1 && step.step === 0 ? 'Whole trace' : `Step ${step.step}`;
        return element(
            'div', '',
            links ? button(name, () => links.showStep(step.step), {class: 'link'}) : name,
            partsBar(step, longest, parts), element('span', 'muted', duration(step.wall_ns)));
    });
    const cut = steps.length < count &&
        element('p', 'hint', `The first ${steps.length} of ${counted(count, 'step')}.`);
    return element(
        'div', 'card split',
        table(['Part', count ? 'Per step' : 'Time', 'Share'], element('tbody', '', rows, sum)),
        element('div', '', steps.length ? bars : partsBar(total, total.wall_ns, parts), more, cut));
}

/**
 * @typedef {object} TotalsTable
 * @property {'kernels'|'copies'|'syncs'|'ranges'} key
 * @property {string} title
 * @property {string} look
 * @property {string} heading of the last column
 * @property {(total: Total) => string} figure in it
 */

/** @type {TotalsTable[]} */
const TOTALS_TABLES = [
    {
        key: 'kernels',
        title: 'Top kernels',
        look: 'compute',
        heading: 'Each',
        figure: total => duration(total.dur_ns / total.count)
    },
    {
        key: 'copies',
        title: 'Copies',
        look: 'copy',
        heading: 'Speed',
        figure: total => bandwidth(total.bytes ?? 0, total.dur_ns)
    },
    {
        key: 'syncs',
        title: 'Sync waits',
        look: 'sync',
        heading: 'Each',
        figure: total => duration(total.dur_ns / total.count)
    },
    {
        key: 'ranges',
        title: 'Ranges',
        look: 'range',
        heading: 'GPU time',
        figure: total => duration(total.gpu_ns ?? null)
    },
];

/**
 * @param {TotalsTable} kind
 * @param {Total[]} totals
 * @param {Links|null} links
 */
function totalsCard({key, title, look, heading, figure}, totals, links) {
    if (totals.length === 0)
        return element(
            'div', `card totals ${key}`, element('h3', '', title),
            element('p', 'muted', 'None was recorded.'));
    const largest = totals.reduce((most, total) => Math.max(most, total.dur_ns), 0);
    const body = element('tbody');
    const more = fillWithFirst(body, totals, FEW_TOTALS, total => {
        const label = [total.where, kernelLabel(total.name)].filter(Boolean).join('  ');
        const name = links ?
            button(label, () => links.find(total.where ?? total.name, null), {class: 'name'}) :
            element('span', 'name', label);
        const bar = element('i', 'share');
        bar.style.width = extent(total.dur_ns, largest);
        bar.style.background = colourOf(look);
        withTooltip(
            name,
            () => [tooltipTitle(total.name), total.where, !!total.bytes && byteSize(total.bytes)]);
        return tableRow([[name, bar], grouped(total.count), duration(total.dur_ns), figure(total)]);
    });
    return element(
        'div', `card totals ${key}`, table([title, 'Count', 'Total', heading], body), more);
}

/**
 * @param {ReportWindow} window
 * @param {Contents['parts']} parts
 * @param {Links|null} links
 * @returns {Child[]}
 */
function breakdownSection({analysis, ranks, shown, straggler}, parts, links) {
    if (!analysis) return [emptyNote('There is no analysis of this window.')];
    const rank = shown !== null && ranks.length > 1 && ranks[shown];
    const role =
        rank && straggler.ranks.includes(rank.rank ?? -1) ? 'the straggler' : 'a typical one';
    const cards = TOTALS_TABLES.map(kind => totalsCard(kind, analysis[kind.key] ?? [], links));
    const scope =
        analysis.step_count > 1 && `Totals are over the window’s ${analysis.step_count} steps. `;
    const totals = [
        element('div', 'pairs', cards),
        element('p', 'hint', scope, links && 'Click a name to find it in the timeline.'),
    ];
    return [
        rank && element('p', 'lead', `Of ${rankName(rank)}, ${role}.`),
        analysis.withheld &&
            element('p', 'callout', sentence(`No claim is made: ${analysis.withheld}`)),
        analysis.total.wall_ns > 0 ? partsCard(analysis, parts, links) :
                                     emptyNote('There is no time to split.'),
        ...(analysis.kernels ?
                totals :
                [emptyNote(
                    'Top kernels, copies, syncs and ranges need the trace, which was not read.')]),
    ];
}
