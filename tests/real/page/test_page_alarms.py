"""The page of a run with a hang and a slow step."""

from ledgers import job_of


def test_hangs_and_slow_steps_come_first_and_stay_text(show, tmp_path):
    first, second = job_of(tmp_path / "run", 2)
    first.slow(5, text="<b>a gap</b>").hang()
    second.quiet()
    tab = show(tmp_path / "run")

    assert tab("h2").all_inner_texts()[:2] == ["Hangs and slow steps", "Findings"]
    hang, stall = tab("#alarms .finding").all_inner_texts()
    assert "rank 1 fell behind" in hang and "train.py:42" in hang
    assert "rank 0 is at fault" in stall and "<b>a gap</b>" in stall
