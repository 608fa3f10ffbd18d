"""`ubss evaluate`, as a user runs it."""

import json

import numpy as np
import pytest
import soundfile

import ubss
from ubss.cli.main import main
from ubss.metrics.bss import Scorer
from ubss.metrics.pairing import pair
from ubss.signals.speech import load_corpus, speech_sources

S, NOISE = np.random.default_rng(0).standard_normal((2, 3, 3000))
IMAGES = np.random.default_rng(1).standard_normal((3, 2, 3000))


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Write arrays to files and score them. Returns the report, or the error if it must fail."""
    monkeypatch.chdir(tmp_path)

    def command(references, estimates, options="", fails=False):
        words = ["evaluate", "--filter-length=1", *options.split()]
        for side, files in {"reference": references, "estimate": estimates}.items():
            for number, signals in enumerate(files, 1):
                soundfile.write(f"{side[0]}{number}.wav", signals.T, 8000, "DOUBLE")
                words += [f"--{side}={side[0]}{number}.wav"]
        assert main(words) == fails
        table, error = capsys.readouterr()
        if fails:
            return error
        main([*words, "--json"])
        report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
        assert f"{report['mean']['sdr']:.2f}" in table
        assert all(remark in table for remark in report["remarks"])
        return report | {"said": " ".join(report["remarks"])}

    return command


def test_order_is_found_unless_it_is_to_be_kept(evaluate):
    noisy = (S + 0.1 * NOISE)[[2, 0, 1]]
    report = evaluate([S], -noisy)
    assert [row["estimate"] for row in report["sources"]] == ["e2.wav", "e3.wav", "e1.wav"]
    assert report["mean"]["sdr"] == report["mean"]["si_sdr"] == pytest.approx(20, abs=0.2)
    assert "gain and sign" in report["said"]
    assert evaluate([S], [noisy])["remarks"] == []
    assert evaluate(S, noisy, "--keep-order")["mean"]["sdr"] < -20


@pytest.mark.parametrize("chosen", [[2, 0], [2, 0, 1, 1]])
def test_a_wrong_count_is_scored_as_in_sweeps(evaluate, chosen):
    estimate = (S + 0.1 * NOISE)[chosen]
    report = evaluate(S, estimate)
    terms = pair(Scorer(S, 1), estimate).terms("sdr")
    assert report["mean"]["sdr"] == pytest.approx(terms.mean())
    assert terms.mean() == pytest.approx(10 / 3 if len(chosen) == 2 else 7.5, abs=0.2)
    assert "counts as -30 dB" in report["said"]
    assert (report["sources"][1]["status"] == "no estimate") == (len(chosen) == 2)
    assert (
        len(report["unmatched"]) == ("No reference is left" in report["said"]) == len(chosen) // 4
    )


def test_stereo_stems_are_images(evaluate):
    estimate = IMAGES + 0.1 * np.roll(IMAGES, 1, axis=0) + 0.1 * NOISE[:, None]
    report = evaluate(IMAGES, estimate[::-1], "--filter-length=16")
    expected = ubss.bss_eval(IMAGES, estimate, filter_length=16)
    assert [row["estimate"] for row in report["sources"]] == ["e3.wav", "e2.wav", "e1.wav"]
    for key in ("sdr", "isr", "sir", "sar"):
        assert [row[key] for row in report["sources"]] == pytest.approx(getattr(expected, key))
    assert "SDR and ISR of images count" in evaluate(IMAGES, 3 * estimate)["said"]
    assert len(evaluate(IMAGES, estimate, "--as=sources")["sources"]) == 6
    assert len(evaluate(IMAGES[:1], estimate[:1], "--as=images")["sources"]) == 1
    assert evaluate(IMAGES, estimate[:1])["n_scored"] == 1


def test_mono_estimates_are_scored_at_a_chosen_channel_of_the_images(evaluate):
    assert "--channel 1" in evaluate(IMAGES, IMAGES[:, 1], fails=True)
    assert evaluate(IMAGES, IMAGES[:, 1], "--channel=2")["mean"]["sdr"] == 200
    assert "from 1 to 2" in evaluate(IMAGES, IMAGES[:, 1], "--channel=3", fails=True)


def test_references_that_repeat_or_hold_the_mixture_are_pointed_out(evaluate):
    assert "r1.wav and r3.wav are the same" in evaluate([*S[:2], -S[0] / 2], S)["said"]
    said = evaluate([*IMAGES, IMAGES[0] + IMAGES[1]], IMAGES)["said"]
    assert "r1.wav; r2.wav; r4.wav is a sum of others" in said
    assert evaluate(S * [[1], [0], [1]], S + 0.1 * NOISE)["remarks"] == []


@pytest.mark.parametrize(("lag", "words"), [(-1, "1 sample earlier"), (9000, "9000 samples later")])
@pytest.mark.parametrize("channels", [[1], [1, -0.5]])
def test_an_estimate_that_is_only_shifted_is_pointed_out(evaluate, rng, lag, words, channels):
    speech = speech_sources(rng, load_corpus(None), 9).reshape(3, 1, -1)
    speech[1, :, :70_000] *= 0.1  # so that the search does not start at the first sample
    reference = speech * np.array(channels)[:, None]
    estimate = reference + 0.01 * rng.standard_normal(reference.shape)
    assert evaluate(reference, estimate, "--filter-length=32")["remarks"] == []
    estimate[1] = np.roll(estimate[1], lag, axis=-1)
    assert f"e2.wav is {words} than r2.wav" in evaluate(reference, estimate[::-1])["said"]


def test_a_delay_that_the_filter_forgives_gets_no_remark(evaluate):
    quiet = S * (np.arange(3000) < 2990)
    late = np.roll(quiet, 10, axis=1) + 0.1 * NOISE
    assert "aligned" not in evaluate(quiet, late, "--filter-length=16")["said"]


def test_filters_too_long_for_the_signals_are_remarked_on_or_refused(evaluate):
    advice = "Set --filter-length to 100 or less"
    assert advice in evaluate(S, S + NOISE, "--filter-length=512")["said"]
    assert advice in evaluate(S, S + NOISE, "--filter-length=1001", fails=True)


def test_other_rates_and_lengths_are_refused(evaluate, capsys):
    assert "lengths differ" in evaluate(S, S[:, 1:], fails=True)
    soundfile.write("fast.wav", S[0], 16_000)
    assert main(["evaluate", "--reference=r1.wav", "--estimate=fast.wav"]) == 1
    assert "rates differ" in capsys.readouterr().err
