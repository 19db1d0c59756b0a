#include "base/clock.h"
#include "base/thread.h"
#include "cli/arguments.h"
#include "cli/interruption.h"
#include "cli/message.h"
#include "cli/page/page.h"
#include "cli/quote.h"
#include "cli/view/browser.h"
#include "cli/view/server.h"
#include "cli/view/site.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define POLL (100 * SP_MS)

static const char *ssh_destination(void)
{
    char host[HOST_NAME_MAX + 1] = {0};
    const char *user = getenv("USER");
    bool has_user = user && *user;
    bool has_host = gethostname(host, HOST_NAME_MAX) == 0;
    return sp_quote_for_sh(sp_shown(
        sp_format("%s%s%s", has_user ? user : "", has_user ? "@" : "", has_host ? host : "HOST")));
}

static void announce(const struct sp_site *site, unsigned port)
{
    sp_say("serving the report to this machine only, until Ctrl-C. From your own machine, run");
    sp_say("  ssh -L %u:" SP_LOOPBACK ":%u -N %s", port, port, ssh_destination());
    sp_say("and open this address:");
    printf("http://" SP_LOOPBACK ":%u/%s\n", port, site->page_name);
    (void)fflush(stdout);
}

static _Noreturn void serve(struct sp_site *site, unsigned port)
{
    sp_interruptions_defer();
    struct sp_server server = sp_server_start(site->folder, port);
    /* Whoever has read the address may go away. */
    (void)signal(SIGPIPE, SIG_IGN);
    announce(site, server.port);
    const char *ending = NULL;
    while (!sp_was_interrupted() && !(ending = sp_server_ending(&server)))
        sp_sleep(POLL);
    sp_server_stop(&server);
    sp_site_remove(site);
    sp_interruptions_obey();
    sp_fail("the server, %s, has stopped: %s", server.name, ending ? ending : "interrupted");
}

static enum sp_status view(const struct sp_invocation *invocation)
{
    bool has_port = sp_option_value(&invocation->options, "port") != NULL;
    unsigned port = has_port ? (unsigned)sp_argument_count(invocation, "port", UINT16_MAX) : 0;
    bool serves = sp_argument_switch(invocation, "serve") || has_port || !sp_has_display();
    if (serves)
        sp_server_check(port);

    struct sp_site site = sp_site_create();
    struct sp_outfile out;
    sp_outfile_open(&out, &(struct sp_outfile_request){.path = site.page_path});
    struct sp_report report = sp_report_make(invocation, &invocation->operands, SP_PAGE_WINDOWS);
    sp_page_write(&report, &out);
    sp_outfile_close(&out);

    if (serves || !sp_browser_open(site.page_path))
        serve(&site, port);
    /* The browser reads the file after we have gone, and again on a reload. */
    sp_site_keep(&site);
    sp_say("opened in your browser. If it cannot read this file, add --serve:");
    puts(site.page_path);
    return sp_report_status(&report);
}

const struct sp_command sp_command_view = {
    .name = "view",
    .summary = "show the report in a browser",
    .description =
        "This makes the page of `stepprof report --html` in a private temporary folder. Where "
        "there is a display, it opens the page with BROWSER or xdg-open, and prints its path.\n"
        "Otherwise it serves that page alone, on 127.0.0.1, with python3 or busybox, until Ctrl-C. "
        "It prints the address, which other users cannot guess, and the ssh command that forwards "
        "the port.\n" SP_INPUTS_HELP,
    .options =
        (const struct sp_option[]){
            {.name = "serve", .summary = "serve the page even where there is a display"},
            {.name = "port",
             .argument = "NUMBER",
             .summary = "serve it on this port, and not on any that is free"},
            SP_REPORT_OPTIONS,
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"The newest run", "stepprof view"},
            {"Through a port that ssh already forwards", "stepprof view --port 8000"},
            {"With the timelines of chosen ranks", "stepprof view --ranks 0,17"},
            {0},
        },
    .operands = SP_PATHS,
    .operand_usage = SP_INPUTS_USAGE,
    .run = view,
};
