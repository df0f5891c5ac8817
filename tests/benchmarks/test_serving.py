from driftline.benchmarks.serving.repository import ACCELERATED, BASELINE, SETTINGS
from driftline.benchmarks.serving.whole import ServingSetup, bench_serving


def test_settings_are_swept_and_set_beside_the_bare_backend(model_cache, tmp_path, monkeypatch):
    for setting in SETTINGS.keys() - {BASELINE, ACCELERATED}:
        monkeypatch.delitem(SETTINGS, setting)
    setup = ServingSetup([32], window_s=0.005, cameras=0, flood_s=0, plot=tmp_path / "serving.png")
    figures = bench_serving(setup, model_cache)["32_px"]

    points = [(row["setting"], row["concurrency"]) for row in figures["sweep"]]
    assert points == [(setting, level) for setting in SETTINGS for level in range(1, 9)]
    assert max(row["batch"] or 0 for row in figures["sweep"] if row["setting"] == "baseline") == 1
    baseline, *others = figures["finalists"]
    assert (baseline["setting"], baseline["times_baseline"]) == ("baseline", 1)
    assert others
    assert all(row["share_of_bare"] > 0 for row in others)
    assert (tmp_path / "serving.png").stat().st_size
