import csv
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

import unhiss
from tests.command.test_command import run
from tests.support.signals import EXAMPLES, ROOT
from unhiss.experiments import splits
from unhiss.experiments.recipe import Speech, read_recipe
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
    corpus, speakers = corpus_of(lengths), list("012345678")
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
