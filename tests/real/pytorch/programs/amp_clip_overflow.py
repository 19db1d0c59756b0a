"""As amp_clip, but GradScaler skips the optimizer in steps 1, 2 and 11 (forced overflow)."""

import amp_clip

amp_clip.main(overflows={1, 2, 11})
