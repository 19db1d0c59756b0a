// Starts the page. The scripts of this folder are joined into one, and share its scope.

const WINDOW_SECTIONS = ['findings', 'breakdown', 'ranks', 'timeline', 'flame'];

/**
 * @param {string} id
 * @param {...(Child|Child[])} content
 */
function fillSection(id, ...content) {
    fill(find(`#${id} > div`), ...content);
}

/**
 * @param {RunReport} report
 * @param {Contents} contents
 * @param {ReportWindow} window
 */
function showWindow(report, contents, window) {
    const {parts, traces: entries} = contents;
    const own = entries.filter(entry => report.windows[entry.window] === window);
    const traces = new Traces(window, own, contents);
    const links = traces.timeline ? traces : null;
    fillSection('findings', findingsSection(window, links));
    fillSection('breakdown', breakdownSection(window, parts, links));
    fillSection(
        'ranks',
        window.ranks.length + window.missing_ranks.length > 1 ?
            new RanksSection(window, parts, links).content :
            emptyNote('There is one process, so there are no ranks to compare.'));
    return traces;
}

function main() {
    /** @type {RunReport} */
    const report = embedded('report');
    /** @type {Contents} */
    const contents = embedded('contents');
    /** @type {Traces|undefined} */
    let traces;

    const choose = (/** @type {ReportWindow|undefined} */ window) => {
        hideTooltip();
        fill(find('#summary'), summaryOf(report, window, choose));
        fillSection('step-times', stepTimesSection(report, window, choose));
        traces = window?.detailed ? showWindow(report, contents, window) : undefined;
        const why = window ?
            `This window was not analysed. Ask for it with --window ${window.name}` :
            'No window was captured.';
        for (const id of traces ? [] : WINDOW_SECTIONS) fillSection(id, emptyNote(why));
    };

    document.title = `${fileName(report.source.replace(/\/+$/, ''))} · stepprof`;
    find('#footer').textContent =
        `Made by stepprof ${report.version}. This file is complete, and makes no network request.`;
    if (report.hangs.length + report.slow_steps.length > 0) {
        fillSection('alarms', alarmsSection(report, choose));
    } else {
        find('#alarms').remove();
        find('a[href="#alarms"]').remove();
    }
    choose(report.windows.filter(window => window.detailed).pop() ?? report.windows[0]);
    offerThemes(() => traces?.timeline?.chart.redraw());
    addEventListener('keydown', event => event.key === 'Escape' && hideTooltip());
}

setTheme(prefersDark().matches);
document.documentElement.classList.add('scripted');
addEventListener('DOMContentLoaded', () => {
    try {
        main();
    } catch (error) {
        find('#not-drawn').textContent =
            `This page could not be drawn (${error}). The file may have been cut short. ` +
            '`stepprof report` prints the same findings as text.';
        document.documentElement.classList.remove('scripted');
        throw error;
    }
});
