// The head of the page: what was run, which window is shown, and its main figures.

/**
 * @param {ReportWindow} window
 * @returns {[string, Child][]}
 */
function mainFigures({step_ns: stepNs, analysis, ranks, shown, missing_ranks: missing}) {
    const parts = Object.entries(analysis?.total.parts_ns ?? {});
    const busy = parts.reduce((sum, [key, ns]) => sum + (key.startsWith('idle') ? 0 : ns), 0);
    const share = analysis && busy > 0 && percent(busy, analysis.total.wall_ns);
    const whose = ranks?.length > 1 && shown !== null ? `, ${rankName(ranks[shown])}` : '';
    const expected = missing?.length ? ` of ${grouped(ranks.length + missing.length)}` : '';
    return [
        ['Step time', !!stepNs && duration(stepNs)],
        [`GPU busy${whose}${analysis?.withheld ? ', at least' : ''}`, share],
        ['Steps', !!analysis?.step_count && grouped(analysis.step_count)],
        ['Ranks', (ranks?.length > 1 || !!expected) && grouped(ranks.length) + expected],
    ];
}

/**
 * @param {RunReport} report
 * @param {ReportWindow|undefined} window
 * @param {(window: ReportWindow) => void} choose
 * @returns {Child[]}
 */
function summaryOf(report, window, choose) {
    const {windows} = report;
    const chooser = window && windows.length > 1 &&
        menu('Window', windows.map(each => each.title), windows.indexOf(window), index => {
                        choose(windows[index]);
                        find('#summary select').focus();
                    });
    const figures = (window ? mainFigures(window) : []).filter(([, value]) => value);
    const warnings = [
        ...report.problems,
        window?.complete === false && 'This window is incomplete: see the notes under the findings'
    ];
    return [
        element(
            'div', 'headline',
            element(
                'div', '', element('h1', '', window?.title ?? 'No window'),
                element('p', 'source', report.source),
                report.command &&
                    element('p', {class: 'source', title: report.command}, `$ ${report.command}`),
                chooser),
            element('dl', 'figures', figures.map(([term, value]) => {
                return element('div', '', element('dt', '', term), element('dd', '', value));
            }))),
        ...warnings.map(text => text && element('p', 'callout warning', sentence(text))),
        ...report.notes.map(text => element('p', 'callout', sentence(text))),
    ];
}
