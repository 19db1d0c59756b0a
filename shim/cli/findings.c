#include "cli/findings.h"

#include "cli/message.h"
#include "cli/words.h"

void sp_find(sp_findings *findings, enum sp_verdict verdict, const char *remedy, const char *format,
             ...)
{
    struct sp_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    sp_text_vformat(&text, format, arguments);
    va_end(arguments);
    struct sp_finding finding = {verdict, sp_keep(&text), remedy};
    if (!SP_VEC_PUSH(findings, finding))
        sp_out_of_memory();
}

static const char *sentences(const struct sp_finding *finding)
{
    return sp_format("%s. %s", finding->text, finding->remedy);
}

void sp_findings_enforce(const sp_findings *findings)
{
    sp_words bad = {0};
    SP_VEC_EACH (finding, findings) {
        if (finding->verdict == SP_DOUBTFUL)
            sp_warn("%s", sentences(finding));
        else if (finding->verdict == SP_BAD)
            sp_words_add(&bad, sentences(finding));
    }
    if (bad.count > 0)
        sp_refuse("%s", sp_join(&bad, "\n"));
}

void sp_findings_warn(const sp_findings *findings)
{
    SP_VEC_EACH (finding, findings) {
        if (finding->verdict >= SP_DOUBTFUL)
            sp_warn("%s", sentences(finding));
    }
}
