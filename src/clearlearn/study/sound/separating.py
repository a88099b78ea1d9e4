"""The cocktail party: recordings of several sounds at once in, one sound a file out."""

import io
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from clearlearn.core import gate
from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, counted, require
from clearlearn.core.files import check_destination, write_whole
from clearlearn.core.parameters import seed_of
from clearlearn.core.records import Finding
from clearlearn.core.text import Printable, aligned
from clearlearn.ica.fitting import fit_unmixing
from clearlearn.ica.model import UnmixingModel, source_names
from clearlearn.study.sound.recordings import Recording, read_recording

Place = str | os.PathLike[str]

PEAK = 0.9  # of full scale
_ECHO, _ECHO_SECONDS = 0.3, 0.05  # a correlation, and the longest delay at which it is sought


@dataclass(frozen=True, eq=False, repr=False)
class Separation(Printable):
    """``sources`` is samples × sources, each scaled to a peak of 0.9, the strongest first."""

    sources: Floats
    rate: int
    model: UnmixingModel
    findings: tuple[Finding, ...]
    files: tuple[str, ...] = ()

    def __str__(self) -> str:
        (samples, k), mixing = self.sources.shape, self.model.explain()
        loudest = np.abs(mixing.mixing).argmax(axis=0) + 1
        names = self.files or source_names(k)
        rows = [[names[j], f"{mixing.shares[j]:.1%}", str(loudest[j])] for j in range(k)]
        title = (
            f"{counted(k, 'source')} in {counted(len(mixing.channels), 'channel')}: "
            f"{samples / self.rate:.2f} s at {self.rate:,} Hz"
        )
        return "\n".join([title, *aligned([["source", "share", "loudest in channel"], *rows])])

    def to_dict(self) -> dict[str, Any]:
        """What ``separate --json`` prints."""
        return {
            "sources": self.model.size,
            "channels": len(self.model.mean),
            "samples": len(self.sources),
            "rate": self.rate,
            "shares": self.model.explain().shares.tolist(),
            "mixing": self.model.mixing.tolist(),
            "saved": list(self.files),
            "findings": list(map(asdict, self.findings)),
        }


def separate_sounds(
    recordings: Place | Sequence[Place],
    out: Place | None = None,
    *,
    n_sources: int | None = None,
    trim: bool = False,
    seed: int = 0,
) -> Separation:
    """Unmix one multichannel file, or one file for each microphone.

    With ``out``, a folder, write ``source_1.wav`` and so on there. ``trim`` cuts files of
    different lengths to the shortest. The mixing must be instantaneous: no delays and no echoes.
    """
    paths = [recordings] if isinstance(recordings, str | os.PathLike) else list(recordings)
    require(n_sources is None or n_sources >= 1, f"Ask for 1 or more sources, not {n_sources}.")
    require(out is None or Path(out).is_dir() or not Path(out).exists(), f"{out} is not a folder.")
    recording = read_recording([Path(path) for path in paths], trim)
    channels = recording.samples.shape[1]
    require(
        (n_sources or 0) <= channels,
        f"{n_sources} sources need as many microphones, but there are {channels}. Ask for fewer.",
    )
    model, doubts = fit_unmixing(
        gate.learn(recording.samples), n_sources, seed=seed_of(seed), noise=recording.step
    )
    sources = model.outputs(recording.samples)
    sources *= PEAK / np.array([max(source.max(), -source.min()) for source in sources.T])
    doubts += _left_over(model, recording.samples) + _echoes(sources, recording.rate)
    result = Separation(sources, recording.rate, model, (*recording.findings, *doubts))
    return result if out is None else _written(result, recording, Path(out), paths)


def _left_over(model: UnmixingModel, samples: Floats) -> list[Finding]:
    if model.size == samples.shape[1]:
        return []
    share = 1 - np.square(model.mixing).sum() / sum(channel.var() for channel in samples.T)
    message = f"{share:.0%} of the power is in no source. If it is not noise, ask for more sources."
    return [Finding("left_over", (), message)] if share > 0.01 else []


def _echoes(sources: Floats, rate: int) -> list[Finding]:
    """Sources are uncorrelated at no delay. One that follows another's past is a failed split."""
    start = max(0, len(sources) // 2 - 2**17)
    middle = sources[start : start + 2**18, :8].T.astype(np.float32)
    reach = min(max(1, int(_ECHO_SECONDS * rate)), middle.shape[1])
    spectra = _flat_spectra(middle, 2 ** (middle.shape[1] + reach + 256).bit_length())
    least = max(_ECHO, 20 / np.sqrt(middle.shape[1]))  # short recordings agree by chance
    for i, j in zip(*np.triu_indices(len(middle), 1), strict=True):
        likeness = np.abs(np.fft.irfft(spectra[i] * spectra[j].conj())[np.arange(-reach, reach)])
        if likeness.max() > least:
            delay = abs(likeness.argmax() - reach) / rate
            message = (
                f"Sources {i + 1} and {j + 1} still share sound, {delay * 1e3:.2g} ms apart. "
                "ICA cannot undo delays or echoes: use microphones at one spot, in step."
            )
            return [Finding("delay", (), message)]
    return []


def _flat_spectra(signals: np.ndarray, size: int) -> np.ndarray:
    """Spectra of unit energy, levelled over 256 bands so that no loud pitch decides the match."""
    spectra = np.fft.rfft(signals - signals.mean(axis=1, keepdims=True), size)
    powers = np.square(np.abs(spectra[:, :-1])).reshape(len(signals), 256, -1).mean(axis=2)
    levels = np.sqrt(powers + 1e-3 * powers.mean(axis=1, keepdims=True) + 1e-30)
    spectra[:, :-1] /= np.repeat(levels, size // 512, axis=1)
    spectra[:, -1] = 0
    return spectra / (np.linalg.norm(spectra, axis=1, keepdims=True) * np.sqrt(2 / size) + 1e-30)


def _written(
    result: Separation, recording: Recording, out: Path, inputs: list[Place]
) -> Separation:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}.") from None
    *files, beyond = (out / f"{name}.wav" for name in source_names(result.model.size + 1))
    for file in files:
        check_destination(file, inputs)
    depth = "PCM_16" if recording.step >= 2**-15 else "PCM_24"
    for file, source in zip(files, result.sources.T, strict=True):
        content = io.BytesIO()
        soundfile.write(content, source, result.rate, depth, format="WAV")
        write_whole(file, content.getvalue())
    stale = [Finding("stale", (), f"{beyond} is not from this run.")] if beyond.exists() else []
    return replace(result, files=tuple(map(str, files)), findings=(*result.findings, *stale))
