// Hangs and slow steps. They belong to the run, not to a window.

const FIRST_STALLS = 5;

/** @param {string|null} trace */
function traceNote(trace) {
    return trace && element('span', '', 'Trace: ', element('code', '', trace));
}

/**
 * @param {number} ns
 * @param {string} meaning of that time
 * @param {string} headline
 * @param {(string|null)[]} sentences
 * @param {Child[]} places
 */
function alarmCard(ns, meaning, headline, sentences, places) {
    return element(
        'li', 'card finding', element('div', 'saving', element('b', '', duration(ns)), meaning),
        element(
            'div', '', element('h3', '', headline),
            sentences.map(text => text && element('p', '', sentence(text))),
            element('div', 'where', places)));
}

/** @param {Hang} hang */
function hangCard({state, waited_ns: ns, headline, evidence, trace}) {
    const meaning = state === 'resumed' ? 'until the hang ended' : 'of waiting, at least';
    return alarmCard(ns, meaning, headline, evidence, [traceNote(trace)]);
}

/**
 * @param {RunReport} report
 * @param {(window: ReportWindow) => void} choose
 * @returns {Child[]}
 */
function alarmsSection(report, choose) {
    const stallCard = (/** @type {Stall} */ stall) => {
        const window = report.windows.find(each => each.name === stall.window);
        const link =
            window && button(`Show ${window.title}`, () => choose(window), {class: 'link'});
        return alarmCard(
            stall.lost_ns, 'lost in all', stall.headline, [stall.text, stall.repeats],
            [link, traceNote(stall.trace)]);
    };
    const hangs = element('ol', 'findings', report.hangs.map(hangCard));
    const stalls = element('ol', 'findings');
    const more = fillWithFirst(stalls, report.slow_steps, FIRST_STALLS, stallCard);
    return [report.hangs.length > 0 && hangs, report.slow_steps.length > 0 && stalls, more];
}
