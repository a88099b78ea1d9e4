"""Sound files, read side by side as the channels of one recording."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import InputError, require
from clearlearn.core.records import Finding

MAX_SAMPLES = 2**28  # over all channels: 46 minutes of stereo at 48 kHz
MIN_SAMPLES = 100
_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24}


@dataclass(frozen=True, eq=False)
class Recording:
    """Samples × channels from −1 to 1. ``step`` is the coarsest rounding in any file, or 0."""

    samples: Floats
    rate: int
    step: float
    findings: tuple[Finding, ...]


def read_recording(paths: list[Path], trim: bool) -> Recording:
    """Check every header before reading any sound."""
    require(paths, "Name a sound file with several channels, or one file for each microphone.")
    headers = []
    for path in paths:
        require(path.is_file(), f"There is no sound file {path}. Check the path.")
        with _unreadable_reported(path):
            headers.append(soundfile.info(path))
    first, length = headers[0], min(header.frames for header in headers)
    for path, header in zip(paths, headers, strict=True):
        require(
            header.samplerate == first.samplerate,
            f"The sample rates differ: {paths[0]} has {first.samplerate} Hz and {path} has "
            f"{header.samplerate} Hz. Resample them to one rate.",
        )
        require(header.frames >= MIN_SAMPLES, f"{path} is too short: {header.frames} samples.")
        require(
            trim or header.frames == first.frames,
            f"The lengths differ: {paths[0]} has {first.frames} samples and {path} has "
            f"{header.frames}. If they start together, --trim cuts them to the shortest.",
        )
    channels = sum(header.channels for header in headers)
    require(
        channels > 1,
        f"{paths[0]} has one channel, and each source needs a microphone. Give 2 or more channels.",
    )
    require(
        length * channels <= MAX_SAMPLES,
        f"The recording has {length * channels:,} samples, and the limit is {MAX_SAMPLES:,}. "
        "Cut it into parts.",
    )
    parts = [_samples(path, length) for path in paths]
    samples = parts[0] if len(parts) == 1 else np.hstack(parts)
    step = max(2.0 ** (1 - _BITS.get(header.subtype, np.inf)) for header in headers)
    findings = _clipping(samples, step)
    if any(header.frames > length for header in headers):
        findings.append(Finding("trimmed", (), f"Used the first {length:,} samples of each file."))
    return Recording(samples, first.samplerate, step, tuple(findings))


def _samples(path: Path, length: int) -> Floats:
    with _unreadable_reported(path):
        samples = soundfile.read(path, length, always_2d=True)[0]
    require(len(samples) == length, f"{path} is cut short. Copy or export it again.")
    require(np.isfinite(samples).all(), f"{path} holds NaN or infinity. Export it again.")
    return samples


def _clipping(samples: Floats, step: float) -> list[Finding]:
    clipped = np.count_nonzero(samples >= 1 - step) + np.count_nonzero(samples <= step - 1)
    if not step or clipped < max(10, samples.size / 1000):
        return []
    message = f"{clipped / samples.size:.1%} of the samples are clipped, and cannot be unmixed."
    return [Finding("clipping", (), f"{message} Record at a lower level.")]


@contextmanager
def _unreadable_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (soundfile.SoundFileError, TypeError) as error:  # TypeError: a .raw file has no header
        cause = str(getattr(error, "error_string", error)).rstrip(".")
        raise InputError(f"Cannot read {path} as sound ({cause}). Export it as WAV.") from None
