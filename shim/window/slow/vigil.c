#include "window/slow/vigil.h"

#include "trace/output.h"
#include "window/lifecycle.h"
#include "window/slow/follow_up.h"
#include "window/slow/hangs.h"
#include "window/slow/lookout.h"
#include "window/slow/playback.h"
#include "window/slow/referee.h"
#include "window/slow/slow_steps.h"
#include "window/slow/survey.h"
#include "window/slow/tape.h"
#include "window/state.h"

bool sp_vigil_start(void)
{
    if (!sp_keeps_evidence(&sp_config))
        return true;
    sp_playback_set_clock();
    return sp_tapes_start();
}

void sp_vigil_attend(bool is_last_time)
{
    if (!sp_keeps_evidence(&sp_config))
        return;
    uint64_t now = sp_playback_set_clock();
    sp_lookout_look(now);
    /* Until its first launch, a process has no name for its files, and may yet be left out. */
    if (!sp_identity_is_fixed() || !sp_lifecycle_is_selected())
        return;
    struct sp_ended_step normal;
    sp_survey_attend(sp_referee_normal(&normal) ? &normal : NULL, now);
    sp_hangs_attend();
    sp_follow_up_attend(now);
    sp_slow_steps_attend(is_last_time);
}
