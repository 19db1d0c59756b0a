"""Marks the tokens of generate(), and ends each sequence where a GPU would."""

import contextlib

import outcomes
import truth

STOP_CHECK = "unfinished_sequences.max() == 0"
ASK_IF_UNPADDED = ("generate", "_ignore_causal_mask_sdpa")


@contextlib.contextmanager
def sequence(tokens, padded=False):
    """The first step begins here, and each later one when the check before it says to go on."""
    last = truth.counts["loop"] + tokens

    def rule(function, line):
        if STOP_CHECK in line:
            if truth.counts["loop"] == last:
                return True
            truth.begin("loop")
            return False
        if function in ASK_IF_UNPADDED:
            return not padded
        return outcomes.in_transformers(function, line)

    outcomes.decide_conditions(rule)
    truth.begin("loop")
    yield
    truth.end()
