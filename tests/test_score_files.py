"""The committed scores say which code made them, and are never mixed."""

import pytest

from experiments.ground_truth import score_files
from experiments.ground_truth.score_files import SCORES, MixedVersionsError, read_scores, run_cases


@pytest.mark.parametrize("file", sorted(SCORES.iterdir()), ids=lambda file: file.name)
def test_each_committed_file_is_from_one_version(file):
    assert read_scores(file).code.str.fullmatch("[0-9a-f]{10}").all()


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_run_resumes_under_its_own_version_alone(suffix, tmp_path, monkeypatch):
    first, second, tried = tmp_path / f"first{suffix}", tmp_path / f"second{suffix}", []

    def run(file, seeds):
        cases = [{"seed": seed} for seed in seeds]
        return run_cases(file, cases, lambda seed: tried.append(seed) or {"score": 2 * seed})

    monkeypatch.setattr(score_files, "code_version", lambda: "0123456789")
    run(first, [1])
    assert (run(first, [1, 2]).score.tolist(), tried) == ([2, 4], [1, 2])

    monkeypatch.setattr(score_files, "code_version", lambda: "abcdefabcd")
    with pytest.raises(MixedVersionsError, match="begun at commit 0123456789"):
        run(first, [3])
    run(second, [3])
    with pytest.raises(MixedVersionsError, match="0123456789, abcdefabcd"):
        read_scores(first, second)
