import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from clearlearn import separate_sounds
from clearlearn.cli.app import run

SOUNDS = np.random.default_rng(0).laplace(size=(16_000, 2)) / 25
MIX = SOUNDS @ [[0.9, 0.4], [0.3, 0.6]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wav(name, samples, rate=8000, subtype=None):
    soundfile.write(name, samples, rate, subtype)
    return name


def matches(true, folder="out"):
    found = [soundfile.read(file)[0] for file in sorted(Path(folder).iterdir())]
    return np.corrcoef(true.T, found)[: true.shape[1], true.shape[1] :]


def test_two_voices_come_back(data):
    voices = np.c_[tuple(soundfile.read(f, 56_640)[0] for f in sorted(data.glob("audio/*.wav")))]
    result = separate_sounds(wav("mix.wav", voices @ [[0.6, 0.3], [0.4, 0.7]], 16_000), "out")
    assert matches(voices).max(axis=1).min() > 0.99
    assert not result.findings


def test_one_file_or_one_for_each_microphone(capsys):
    assert run(["separate", wav("mix.wav", MIX), "--out", "out", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["sources"], record["rate"], record["findings"]) == (2, 8000, [])
    assert matches(SOUNDS).diagonal().min() > 0.999
    assert run(["separate", wav("a.wav", MIX[:, 0]), wav("b.wav", MIX[:, 1]), "--out", "x/y"]) == 0
    for file in map(Path, record["saved"]):
        assert file.read_bytes() == Path("x/y", file.name).read_bytes()
        assert abs(soundfile.read(file)[0]).max() == pytest.approx(0.9, abs=1e-4)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
def test_rounding_is_no_source(subtype):
    channels = SOUNDS @ [[1, 1, 1], [1, -1, -0.5]]
    result = separate_sounds(wav("mix.wav", channels, subtype=subtype), "out")
    assert matches(SOUNDS).shape == (2, 2)
    assert abs(matches(SOUNDS)).max(axis=1).min() > 0.99
    assert [finding.kind for finding in result.findings] == ["rank"]


def test_doubts_are_said():
    def kinds(*files, **options):
        return [finding.kind for finding in separate_sounds(files, **options).findings]

    a, b = SOUNDS.T
    assert "delay" in kinds(wav("room.wav", np.c_[a + np.roll(b, 9) / 2, b + np.roll(a, 5) / 2]))
    assert "clipping" in kinds(wav("loud.wav", (20 * MIX).clip(-1, 1)))
    assert kinds(wav("a.wav", a), wav("b.wav", b[:-1]), trim=True) == ["trimmed"]
    assert kinds(wav("mix.wav", MIX), out="out") == []
    assert kinds("mix.wav", out="out", n_sources=1) == ["left_over", "stale"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.wav fast.wav", "a.wav has 8000 Hz and fast.wav has 16000 Hz"),
        ("a.wav short.wav", "a.wav has 16000 samples and short.wav has 15999"),
        ("a.wav", "one channel"),
        ("a.wav absent.wav", "no sound file absent.wav"),
        ("text.wav", "Cannot read text.wav as sound"),
        ("silent.wav", "nothing to separate"),
        ("broken.wav", "NaN"),
        ("a.wav source_2.wav --sources 3", "need as many microphones"),
        ("a.wav source_2.wav", "source_2.wav is also an input"),
    ],
)
def test_bad_input_writes_nothing(arguments, message, capsys):
    wav("a.wav", MIX[:, 0])
    wav("source_2.wav", MIX[:, 1])
    wav("fast.wav", MIX[:, 1], 16_000)
    wav("short.wav", MIX[1:, 1])
    wav("silent.wav", 0 * MIX)
    wav("broken.wav", MIX + np.nan, subtype="FLOAT")
    Path("text.wav").write_text("words")
    assert run(["separate", *arguments.split(), "--out", "."]) == 2
    assert message in capsys.readouterr().err
    assert not Path("source_1.wav").exists()
