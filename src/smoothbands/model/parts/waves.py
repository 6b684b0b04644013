"""Cosines and sines of a phase and of its multiples, which NumPy is ten times slower to give."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.elementary import exp, less_whole
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import in_blocks
from smoothbands.compiled.memory import allocate, load, store


def harmonics(turns: Floats, log_envelope: Floats, sizes: Floats, blurs: Floats) -> Floats:
    """sizes[k] * exp(log_envelope + 2 pi i (k + 1) turns), with the real parts first and then the imaginary ones.

    `turns` and `log_envelope` are (points, lanes), `sizes` is (harmonics, lanes), and the result has an axis of waves
    between those two. Each wave is averaged over a normal distribution of the turns, whose variances are the `blurs`.
    """
    waves = _harmonics(in_blocks(turns), in_blocks(log_envelope), in_blocks(sizes), blurs)
    return waves.reshape(len(turns), 2 * len(sizes), -1)[..., : turns.shape[1]]


@compiled
def _harmonics(turns: Floats, log_envelope: Floats, sizes: Floats, blurs: Floats) -> Floats:
    blocks = len(turns) // len(blurs)
    count = len(sizes) // blocks
    waves = allocate(2 * count * len(turns), turns)
    for i in range(len(blurs)):
        first_fade = math.exp(-2 * math.pi**2 * blurs[i]) if blurs[i] else 1.0
        for block in range(blocks):
            # Series for a quarter of the angle, good to 1e-13, and then two doublings.
            angle = less_whole(load(turns, i * blocks + block)) * (math.pi / 2)
            square = angle * angle
            cosine = sine = angle * 0.0 + 1.0
            for term in range(14, 0, -2):
                cosine = 1 - cosine * square * (1 / (term * (term - 1)))
                sine = 1 - sine * square * (1 / (term * (term + 1)))
            cosine, sine = 2 * cosine * cosine - 1, 2 * angle * sine * cosine
            cosine, sine = 2 * cosine * cosine - 1, 2 * sine * cosine
            real, imaginary = exp(load(log_envelope, i * blocks + block)), angle * 0.0
            fade, step = 1.0, first_fade
            for k in range(count):
                real, imaginary = real * cosine - imaginary * sine, real * sine + imaginary * cosine
                fade, step = fade * step, step * first_fade * first_fade  # the first to the power (k + 1)^2
                size, place = load(sizes, k * blocks + block) * fade, (2 * count * i + k) * blocks + block
                store(waves, place, real * size)
                store(waves, place + count * blocks, imaginary * size)
    return waves


def differentiated(waves: Floats, rates: np.ndarray, derivative: int) -> Floats:
    """Of `harmonics` that each grow as exp(rate * x), for complex `rates`."""
    if not derivative:
        return waves
    real, imaginary = np.split(waves, 2, axis=1)
    product = (real + 1j * imaginary) * rates**derivative
    return np.concatenate([product.real, product.imag], axis=1)
