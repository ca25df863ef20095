"""The NMF maths against literal loops, finite differences, planted factors and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.decomposition import non_negative_factorization

import unhiss
from tests.support import signals
from tests.support.models import model_of, train
from unhiss.audio.stft import stft
from unhiss.methods.nmf import gmm as mixtures
from unhiss.methods.nmf import kl, regularised
from unhiss.methods.nmf import method as nmf_method
from unhiss.methods.nmf.dictionary import Dictionary
from unhiss.methods.nmf.gmm import Gmm
from unhiss.methods.nmf.regularised import (
    GainPrior,
    SpectralPrior,
    Term,
    joint_step,
    log_shares,
    regularised_activations,
)

seeds = st.integers(0, 2**31)


def positive(seed, *shapes):
    rng = np.random.default_rng(seed)
    return [rng.uniform(0.2, 1.2, shape) for shape in shapes]


def problem(seed, frames=6, bases=3, bins=5, components=2):
    v, h, w, weights, means, variances = positive(
        seed, (frames, bins), (frames, bases), (bases, bins), components, (components, bins), (components, bins)
    )
    return v, h, w, Gmm(weights / weights.sum(), 2 * means, variances)


def literal_joint(x, gmm):
    components = list(zip(gmm.weights, gmm.means, np.sqrt(gmm.variances), strict=True))
    return np.array([[np.log(m) + norm.logpdf(frame, mu, sd).sum() for m, mu, sd in components] for frame in x])


def literal_likelihood(x, gmm):
    return logsumexp(literal_joint(x, gmm), axis=1).sum()


def finite_differences(function, at, step=1e-6):
    nudges = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(function(at + nudge) - function(at - nudge)) / (2 * step) for nudge in nudges], at.shape)


@pytest.mark.parametrize("seed", range(3))
def test_gradients_of_equations_13_to_18_match_finite_differences(seed):
    _, h, w, gmm = problem(seed)
    a, b = gmm.gradient_parts(h @ w, gmm.posteriors(h @ w))
    plus, minus = SpectralPrior(gmm, w).gradient(h, h @ w)
    assert min(a.min(), b.min(), plus.min(), minus.min()) >= 0
    by_w = finite_differences(lambda w: literal_likelihood(h @ w, gmm), w)
    by_h = finite_differences(lambda h: literal_likelihood(h @ w, gmm), h)
    np.testing.assert_allclose(h.T @ (a - b), by_w, atol=1e-6)
    np.testing.assert_allclose(plus - minus, by_h, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_gradient_of_the_gain_prior_matches_finite_differences(seed):
    _, h, w, gmm = problem(seed, bases=5)
    gmm = Gmm(gmm.weights, -gmm.means, gmm.variances)
    plus, minus = GainPrior(gmm, w).gradient(h, h @ w)
    assert min(plus.min(), minus.min()) >= 0
    expected = finite_differences(lambda h: literal_likelihood(log_shares(h), gmm), h)
    np.testing.assert_allclose(plus - minus, expected, atol=1e-6)


def test_an_ssju_step_is_the_papers_sums():
    v, h, w, gmm = problem(0)
    alpha, joint = 0.3, literal_joint(h @ w, gmm)
    p = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    V, H, W, mu, precision = v, h, w, gmm.means, 1 / gmm.variances
    plus, minus = (
        np.einsum("li,ik,ik,lm->mk", p, precision, mu, H),
        np.einsum("li,ik,lk,lm->mk", p, precision, H @ W, H),
    )
    W = W * (H.T @ (V / (H @ W)) + alpha * plus) / (H.T @ np.ones_like(V) + alpha * minus)
    plus, minus = (
        np.einsum("li,ik,ik,mk->lm", p, precision, mu, W),
        np.einsum("li,ik,lk,mk->lm", p, precision, H @ W, W),
    )
    H = H * ((V / (H @ W)) @ W.T + alpha * plus) / (np.ones_like(V) @ W.T + alpha * minus)
    means = np.array([np.average(H @ W, axis=0, weights=column) for column in p.T])
    variances = [
        np.average((H @ W - mean) ** 2, axis=0, weights=column) for mean, column in zip(means, p.T, strict=True)
    ]

    new_h, new_w, new_gmm = joint_step(v, h, w, gmm, alpha, full_em=False)
    found = (new_h, new_w, new_gmm.weights, new_gmm.means, new_gmm.variances)
    for actual, expected in zip(found, (H, W, p.mean(0), means, variances), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_tsju_fits_its_mixture_better_than_ssju_does():
    v, h, w, gmm = problem(1, frames=200)
    (h1, w1, single), (h2, w2, full) = (joint_step(v, h, w, gmm, 0.01, full_em=em) for em in (False, True))
    assert np.array_equal(h1 @ w1, h2 @ w2)
    assert literal_likelihood(h2 @ w2, full) > literal_likelihood(h1 @ w1, single) + 1


@given(seeds)
def test_zero_regularisation_is_plain_nmf(seed):
    v, h, w, gmm = problem(seed)
    plain_w = w * (h.T @ (v / (h @ w))) / h.sum(0)[:, None]
    plain_h = h * ((v / (h @ plain_w)) @ plain_w.T) / plain_w.sum(1)
    new_h, new_w, _ = joint_step(v, h, w, gmm, 0, full_em=False)
    np.testing.assert_allclose(new_h, plain_h)
    np.testing.assert_allclose(new_w, plain_w)

    terms = [Term(part, SpectralPrior(gmm, part), 0, np.ones((len(v), 1))) for part in np.split(w, [2])]
    found = regularised_activations(v, kl.even_activations(v, w), terms, 7)
    np.testing.assert_allclose(found, kl.find_activations(v, w, 7, accelerate=False))


def test_a_model_with_its_priors_off_enhances_as_plain_nmf_does():
    model = model_of("gmm-nmf").with_settings(alpha_speech=0, alpha_noise=0)
    plain = unhiss.Model(model_of("nmf").header, {name: model.tensors[name] for name in model_of("nmf").tensors})
    plain = plain.with_settings(**{name: model.header.settings[name] for name in plain.header.settings})
    off, reference, on = (
        unhiss.enhance_array(signals.noisy(), 16_000, model=m) for m in (model, plain, model_of("gmm-nmf"))
    )
    assert signals.snr(reference, off) > 60
    assert signals.snr(reference, on) < 30


def test_activations_of_equation_22_end_where_the_cost_is_flat():
    v, h, w, gmm = problem(2, bases=4)
    halves, alphas, scale = np.split(w, [2]), (0.05, 0.2), np.full((len(v), 1), 0.5)

    def cost(h):
        parts = zip(alphas, np.hsplit(h, 2), halves, strict=True)
        return kl.divergence(v, h @ w) - sum(a * 0.5 * literal_likelihood(x @ y / 0.5, gmm) for a, x, y in parts)

    terms = [Term(part, SpectralPrior(gmm, part), alpha, scale) for part, alpha in zip(halves, alphas, strict=True)]
    found = regularised_activations(v, h, terms, 3000)
    assert np.abs(found * finite_differences(cost, found + 2e-6)).max() < 1e-3


def test_factorising_recovers_planted_factors():
    rng = np.random.default_rng(0)
    w, h = rng.gamma(0.3, size=(4, 40)), rng.gamma(0.3, size=(600, 4))
    _, found = kl.factorise(np.float32(h @ w), 4, 150, np.random.default_rng(0))
    assert np.corrcoef(w, found)[:4, 4:].max(axis=1).min() > 0.99


def test_updating_the_bases_in_parts_passes_scikit_learn_in_a_third_of_the_steps():
    v = np.abs(stft(signals.noisy(seconds=70) + signals.hiss(70 * 16_000), 512))[:, :96] * 1000
    options = {"solver": "mu", "beta_loss": "kullback-leibler", "max_iter": 100, "tol": 0, "random_state": 0}
    h, w, _ = non_negative_factorization(v, n_components=32, init="random", **options)

    def reached(parts):
        found_h, found_w = kl.factorise(v, 32, 33, np.random.default_rng(0), parts=parts)
        return kl.divergence(v, found_h @ found_w)

    assert reached(32) < kl.divergence(v, h @ w) < reached(1)


def test_extrapolation_nears_scikit_learns_divergence_in_a_third_of_the_steps():
    v = np.abs(stft(signals.noisy(), 512)) * 1000
    w = np.r_[model_of("nmf").tensors["speech.bases"], model_of("nmf").tensors["noise.bases"]][:, ::2].copy()
    options = {"solver": "mu", "beta_loss": "kullback-leibler", "max_iter": 100, "tol": 0, "update_H": False}
    theirs, _, _ = non_negative_factorization(v, H=w, n_components=len(w), **options)
    fast, plain = (kl.divergence(v, kl.find_activations(v, w, 33, accelerate=on) @ w) for on in (True, False))
    assert fast < 1.01 * kl.divergence(v, theirs @ w) < plain


def test_a_mixture_finds_planted_clusters_and_survives_spare_components():
    rng = np.random.default_rng(0)
    x = np.float32(np.r_[rng.normal(1, 0.3, (300, 3)), rng.normal(5, 0.6, (100, 3))])
    gmm = mixtures.fit(x, 2, np.random.default_rng(0))
    order = gmm.means[:, 0].argsort()
    np.testing.assert_allclose(gmm.weights[order], [0.75, 0.25], atol=0.01)
    np.testing.assert_allclose(np.sqrt(gmm.variances[order].mean(1)), [0.3, 0.6], atol=0.05)
    assert np.isfinite(mixtures.fit(x[[0, 0, 1]], 8, rng).posteriors(100 * x)).all()


@pytest.mark.parametrize("method", ["nmf", "gain-gmm-nmf", "gmm-nmf"])
def test_each_variant_gains_on_the_noise_it_learnt(method):
    result = unhiss.enhance_array(signals.noisy(), 16_000, model=model_of(method))
    assert signals.snr(signals.speech(), result) > signals.snr(signals.speech(), signals.noisy()) + 2


def test_the_papers_literal_form_is_reachable():
    literal = train("gmm-nmf", {"defaults": "paper", "update": "tsju"})
    settings = literal.settings
    assert (settings.output, settings.alpha_speech, settings.alpha_noise) == ("reconstruction", 0.0001, 0.008)
    assert settings.speech_bases == 32  # Given, so not the paper's.
    result = unhiss.enhance_array(signals.noisy(), 16_000, model=literal)
    assert signals.snr(signals.speech(), result) > signals.snr(signals.speech(), signals.noisy())


def test_a_new_noise_keeps_the_speech_dictionary(tmp_path):
    start = model_of("gmm-nmf")
    model = train("gmm-nmf", speech=(), noise=signals.write(tmp_path / "n.wav", signals.hiss(32_000)), start_from=start)
    for name, tensor in start.tensors.items():
        assert np.array_equal(model.tensors[name], tensor) == (name.startswith("speech"))


def test_the_search_keeps_its_best_point():
    grid = {"search_components": [2, 4], "search_alpha_speech": [0.001], "search_alpha_noise": [0, 0.05, 50]}
    header = train("gmm-nmf", {"search": True} | grid).header
    assert len(header.search) == 4 + 3
    for trials in (header.search[:4], header.search[4:]):
        assert len({trial.score for trial in trials}) > 1
        assert max(trials, key=lambda trial: trial.score).settings.items() <= header.settings.items()


def test_a_few_seconds_of_noise_are_enough_with_the_bundled_speech(tmp_path):
    time = np.arange(len(signals.speech()) + 32_000) / 16_000
    whine = sum(0.02 * np.sin(2 * np.pi * hz * time) for hz in (310, 930, 2170)) + signals.hiss(len(time), 0.01)
    source = signals.write(tmp_path / "a.wav", np.r_[np.zeros(32_000), signals.speech()] + whine)
    from_file = unhiss.learn_noise(signals.write(tmp_path / "noise.wav", whine[:32_000]))

    def score(**options):
        result = unhiss.enhance(source, tmp_path / "out.wav", overwrite=True, **options)
        return signals.snr(signals.speech(), unhiss.read_audio(result.output)[0][32_000:, 0])

    assert score(model=from_file) > score(model="general-nmf") + 3
    assert score(options=unhiss.EnhanceOptions(noise_from="0:2")) == pytest.approx(score(model=from_file), abs=0.01)
    with pytest.raises(unhiss.InputError, match=r"give 0\.5 s or more"):
        score(options=unhiss.EnhanceOptions(noise_from="0:0.3"))
    with pytest.raises(unhiss.UsageError, match="needs an NMF model"):
        score(options=unhiss.EnhanceOptions(noise_from="0:2"), model="general")


def test_a_prior_that_adapts_by_nothing_has_the_mixtures_gradient_and_fully_adapted_follows_the_file():
    noise, rng = Dictionary.from_tensors(model_of("gmm-nmf").tensors, "noise"), np.random.default_rng(0)
    h = rng.random((9, len(noise.w)), np.float32)
    unadapted = regularised.AdaptedPrior.around(noise.gmm, noise.w, h @ noise.w, 3, 0, steady=False)
    expected = regularised.SpectralPrior(noise.gmm, noise.w).gradient(h, h @ noise.w)
    np.testing.assert_allclose(unadapted.gradient(h, h @ noise.w), expected, rtol=1e-3)
    steady = np.tile(h[0], (9, 1))
    adapted = regularised.AdaptedPrior.around(noise.gmm, noise.w, steady @ noise.w, 3, 1, steady=True)
    np.testing.assert_allclose(*adapted.gradient(steady, steady @ noise.w), rtol=1e-3)


@pytest.mark.parametrize(
    ("method", "settings"), [("nmf", {"steadiness": 1}), ("gmm-nmf", {"adaptation": 1, "steady_posteriors": True})]
)
def test_holding_the_noise_steady_looks_no_further_than_its_context(method, settings):
    plain, model = model_of(method), model_of(method).with_settings(**settings)
    usual, steady = (nmf_method.load(each.header, each.settings, each.tensors, "cpu") for each in (plain, model))
    magnitude = np.abs(stft(signals.noisy(seconds=12), model.header.stft_size))
    whole, reach = steady.gain(magnitude), round(steady.context_seconds * 2 / model.frame_seconds)
    assert np.abs(whole - usual.gain(magnitude)).mean() > 0.002
    np.testing.assert_allclose(steady.gain(magnitude[: 100 + reach])[:100], whole[:100], atol=1e-3)
