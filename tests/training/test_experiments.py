import csv
import shutil
from itertools import combinations

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import t, ttest_rel

import unhiss
from tests.command.test_command import run
from tests.support.signals import EXAMPLES, ROOT, write
from unhiss.experiments import runner, splits, versions
from unhiss.experiments.corpora import FolderCorpora
from unhiss.experiments.recipe import Recipe, Speech, read_recipe
from unhiss.experiments.tables import Row, paired_difference
from unhiss.training.corpus import Corpus, Recording

RECIPE = (EXAMPLES / "experiment.toml").read_text()


def corpus_of(lengths):
    starts = [sum(lengths[:number]) for number in range(len(lengths))]
    recordings = [
        Recording(f"{n % 9}/{n}.wav", start, length, 1)
        for n, (start, length) in enumerate(zip(starts, lengths, strict=True))
    ]
    return Corpus(None, 100, recordings)


def samples(corpus):
    return {sample for each in corpus.recordings for sample in range(each.start, each.start + each.length)}


@given(st.lists(st.integers(150, 900), min_size=3, max_size=20))
def test_no_split_shares_a_sample(lengths):
    corpus, speakers = corpus_of(lengths), {f"{n % 9}/{n}.wav": str(n % 9) for n in range(len(lengths))}
    by_speaker = splits.split_speech(corpus, speakers, Speech(corpus="x"))
    divided = [by_speaker, splits.split_speech(corpus, speakers, Speech(corpus="x", split="time"))]
    for parts in [corpus.split(), *(vars(each).values() for each in (*divided, splits.split_noise(corpus, "n", None)))]:
        assert all(samples(first).isdisjoint(samples(second)) for first, second in combinations(parts, 2))
        assert len(set().union(*map(samples, parts))) > 0.9 * sum(lengths)
    assert {each.folder for each in by_speaker.training.recordings}.isdisjoint(
        e.folder for e in by_speaker.test.recordings
    )


def test_the_command_makes_tables_that_repeat_and_a_second_run_only_what_changed(tmp_path):
    (tmp_path / "recipe.toml").write_text(RECIPE.replace('name = "nmf"', 'name = "=a_b | $5%"'))
    printed = run("experiment", tmp_path / "recipe.toml", "--data", EXAMPLES, "-o", tmp_path / "first", "-j", 1).stdout
    results = unhiss.experiment(tmp_path / "recipe.toml", EXAMPLES, tmp_path / "second")
    for name in ("scores.csv", "table.md", "table.tex", "scores.png", "spectrograms-1.png"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()
    assert "| =a_b \\| $5% |" in printed
    assert r"=a\_b \textbar{} \$5\% &" in (tmp_path / "first" / "table.tex").read_text()

    rows = list(csv.DictReader((tmp_path / "first" / "scores.csv").read_text().splitlines()))
    ours, theirs = (
        [float(r["sdr"]) for r in rows if (r["system"], r["snr_db"]) == (name, "0.0")]
        for name in ("'=a_b | $5%", "wiener")
    )
    (cell,) = (c for c in results.cells if (c.metric, c.system, c.snr_db) == ("sdr", "=a_b | $5%", 0))
    interval = (cell.difference - cell.margin, cell.difference + cell.margin)
    assert interval == pytest.approx(ttest_rel(ours, theirs).confidence_interval())

    reports = []
    (tmp_path / "recipe.toml").write_text(RECIPE + "settings = { alpha_noise = 0.1 }\n")
    unhiss.experiment(tmp_path / "recipe.toml", EXAMPLES, tmp_path / "second", report=reports.append)
    assert {each.stage.split()[-1] for each in reports if not each.stage.startswith("reading")} == {"gmm-nmf"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("snrs", "snr", "snr: is not a known setting"),
        ('method = "nmf"', 'method = "mnf"', "unknown method 'mnf'"),
        ('name = "nmf"', 'name = "wiener"', "must all differ"),
        ("[speech]", "[speech", "not valid TOML"),
        ('corpus = "speech"', 'corpus = "voices"', "voices: no such file"),
        ('corpus = "speech"', 'corpus = "speech"\nspeakers = ["ann"]', "no folder called ann"),
        ('"stoi"', '"stoy"', "a list from pesq_raw"),
        ('model = "wiener"', 'model = "wiener"\noutputs = "speech"', "or else outputs alone"),
        ("snrs", "noise_training_seconds = 12\nsnrs", "too little"),
    ],
)
def test_a_wrong_recipe_names_the_cause(tmp_path, old, new, cause):
    (tmp_path / "recipe.toml").write_text(RECIPE.replace(old, new))
    with pytest.raises(unhiss.UnhissError, match=cause):
        unhiss.experiment(tmp_path / "recipe.toml", EXAMPLES, tmp_path / "out")


@pytest.mark.parametrize("path", sorted((ROOT / "recipes").glob("*.toml")), ids=lambda path: path.name)
def test_shipped_recipes_read_the_same_when_notepad_saved_them(path, tmp_path):
    (tmp_path / "saved.toml").write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert read_recipe(tmp_path / "saved.toml") == read_recipe(path)


SMALL = {
    "snrs": [5],
    "metrics": ["si_sdr"],
    "speech": {"corpus": "speech", "clips": 2, "clip_seconds": 1},
    "noises": {"the fan / 1": "noise/fan.flac"},
    "systems": [{"name": "wiener", "model": "wiener"}],
}


@pytest.fixture
def _no_plots(monkeypatch):
    for name in ("plot_scores", "plot_spectrograms"):
        monkeypatch.setattr(runner.plots, name, lambda *_: None)


@pytest.mark.usefixtures("_no_plots")
def test_another_programs_outputs_are_scored_beside_ours_and_none_may_be_missing_or_stale(tmp_path):
    data = shutil.copytree(EXAMPLES, tmp_path / "data")
    recipe = Recipe(**SMALL | {"systems": [*SMALL["systems"], {"name": "theirs", "outputs": "theirs"}]})
    for path in (runner.write_mixtures(recipe, FolderCorpora(data), tmp_path) / "noisy").iterdir():
        cleaned = unhiss.enhance_array(*unhiss.read_audio(path), model="wiener", options=unhiss.MODEL_ALONE)
        late = soxr.resample(np.pad(cleaned[:, 0], (160, 0)), 16_000, 48_000)
        output = write(data / "theirs" / f"{path.stem}_Their-Net.flac", late, 48_000)
    means = {cell.system: cell.mean for cell in unhiss.experiment(recipe, data, tmp_path).cells}
    assert means["theirs"] == pytest.approx(means["wiener"], abs=0.1)
    assert means["theirs"] > means["unprocessed"] + 1

    with pytest.raises(unhiss.InputError, match="theirs: 2 of the 2 outputs are missing"):
        unhiss.experiment(recipe.model_copy(update={"level_db": -30}), data, tmp_path)
    output.unlink()
    with pytest.raises(unhiss.InputError, match=r"1 of the 2 outputs are missing from theirs \(the-fan-1_5dB_000"):
        unhiss.experiment(recipe, data, tmp_path)


@pytest.mark.usefixtures("_no_plots")
def test_each_seed_gets_a_model_and_other_code_uses_nothing_that_is_kept(tmp_path, monkeypatch):
    nmf = {"name": "nmf", "method": "nmf", "settings": {"training_frames": 100, "speech_bases": 4, "noise_bases": 4}}
    recipe = Recipe(**SMALL | {"systems": [nmf], "repeats": 2})

    def stages():
        unhiss.experiment(recipe, EXAMPLES, tmp_path, report=(reports := []).append)
        return {each.stage for each in reports if not each.stage.startswith("reading")}

    first = stages()
    rows = [row for row in csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()) if row["system"] == "nmf"]
    assert [row["seed"] for row in rows] == list("0011") and len({row["si_sdr"] for row in rows}) == 4
    assert not stages()
    monkeypatch.setattr(versions, "_source_digest", lambda _: "after an upgrade")
    assert stages() == first >= {"trained nmf", "scoring nmf", "scoring unprocessed"}


def test_the_version_of_a_plug_in_follows_its_source(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    method, found = unhiss.Method("mine", unhiss.MethodSettings, "my_edited_method.maths", ""), set()
    for text in ("GAIN = 1", "GAIN = 2"):
        (tmp_path / "my_edited_method").mkdir(exist_ok=True)
        (tmp_path / "my_edited_method" / "maths.py").write_text(text)
        versions._source_digest.cache_clear()
        found.add(tuple(versions.code_version(method)))
    assert len(found) == 2


def test_an_interval_covers_the_spread_of_the_seeds():
    baseline = [Row("a", "fan", 0, clip, {"sdr": 0}) for clip in "xyz"]
    seeded = [Row("b", "fan", 0, clip, {"sdr": 1 + seed}, seed) for clip in "xyz" for seed in range(3)]
    assert paired_difference("sdr", seeded, baseline) == pytest.approx((2, t.ppf(0.975, 2) / 3**0.5))


@pytest.mark.parametrize(
    ("names", "speakers"),
    [
        ("ann/1.wav ann/2.wav bob/1.wav", "ann ann bob"),
        ("Libri/README.TXT Libri/dev/84/1/a.flac Libri/dev/84/2/b.flac Libri/dev/174/1/a.flac", "84 84 174"),
        ("wav/p1/a.wav wav/p2/a.wav txt/p1/a.txt __MACOSX/._wav", "p1 p2"),
        ("s/p1_1.wav s/p1_2.wav s/p2_1.wav s/p2_2.wav s/p3_1.wav s/p3_2.wav", "p1 p1 p2 p2 p3 p3"),
        ("take-1.wav take-2.wav", "take-1.wav take-2.wav"),
    ],
)
def test_speakers_are_found_however_a_corpus_is_wrapped(names, speakers):
    found = splits.choose_speakers(names.split(), Speech(corpus="x"), seed=0)
    assert [found[name] for name in names.split() if name in found] == speakers.split()
