// What is wrong. What was measured is kept apart from what is only likely.

/**
 * @param {Finding} finding
 * @param {ReportWindow} window
 * @param {Links|null} links
 */
function findingCard(finding, window, links) {
    const {rank, rank_count: count} = finding;
    // A pause between two lines has no line of its own.
    const line = finding.line ?? finding.headline.match(/\S+\.py:\d+/)?.[0];
    const isShared = window.ranks.length > 1 && count > 1;
    const where = isShared ? `on ${grouped(count)} of ${grouped(window.ranks.length)} ranks` :
                             window.ranks.length > 1 && rank !== null && `on rank ${rank}`;
    const place = line &&
        (links ? button(`Show ${line}`, () => links.find(line, rank), {class: 'link'}) :
                 element('code', '', line));
    /** @type {(title: string, text: string) => Child} */
    const column = (title, text) =>
        text && element('div', '', element('h4', '', title), element('p', '', sentence(text)));
    return element(
        'li', 'card finding',
        element(
            'div', 'saving', element('b', '', duration(finding.saving_ns)),
            'a step to gain, estimated'),
        element(
            'div', '', element('h3', '', finding.headline),
            element(
                'div', 'columns', column('Measured', finding.evidence),
                column('What to try', finding.remedy)),
            element('div', 'where', place, where && element('span', '', where))));
}

/**
 * @param {ReportWindow} window
 * @param {Links|null} links
 * @returns {Child[]}
 */
function findingsSection(window, links) {
    const withheld =
        window.analysis ? window.analysis.withheld : 'there is no analysis of this window';
    const cards = window.findings.map(finding => findingCard(finding, window, links));
    const none = withheld ?
        emptyNote(sentence(`No claim is made: ${withheld}`)) :
        element(
            'p', 'callout good',
            'No finding: none of the faults that stepprof looks for costs much here.');
    const context = [window.typical, window.cost, ...window.notes].flatMap(text => text ?? []);
    return [
        cards.length ? element('ol', 'findings', cards) : none,
        context.length > 0 &&
            element('ul', 'notes', context.map(text => element('li', '', sentence(text)))),
    ];
}
