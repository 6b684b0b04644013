"""Cosines and sines of a phase and of its multiples, which NumPy is ten times slower to give."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled


@compiled
def harmonics(turns: Floats, envelope: Floats, sizes: Floats) -> Floats:
    """envelope * sizes[k] * exp(2 pi i (k + 1) turns), with the real parts first and then the imaginary ones.

    `turns` and `envelope` are (points, lanes), and `sizes` is (harmonics, lanes).
    """
    (points, lanes), count = turns.shape, len(sizes)
    turns, envelope, total = turns.ravel(), envelope.ravel(), points * lanes
    waves, block = np.empty((2 * count, total)), lanes * (1 + 256 // lanes)
    scales = np.empty((count, block))
    for k in range(count):
        for i in range(block):
            scales[k, i] = sizes[k, i % lanes]
    cosines, sines, real, imaginary = np.empty(block), np.empty(block), np.empty(block), np.empty(block)
    for start in range(0, total, block):
        size, phases, heights = min(block, total - start), turns[start:], envelope[start:]
        for i in range(size):
            # Series for a quarter of the angle, good to 1e-13, and then two doublings.
            angle = (phases[i] - np.rint(phases[i])) * (math.pi / 2)
            square, cosine, sine = angle * angle, 1.0, 1.0
            for term in range(14, 0, -2):
                cosine = 1 - cosine * square * (1 / (term * (term - 1)))
                sine = 1 - sine * square * (1 / (term * (term + 1)))
            cosine, sine = 2 * cosine * cosine - 1, 2 * angle * sine * cosine
            cosines[i], sines[i], real[i], imaginary[i] = 2 * cosine * cosine - 1, 2 * sine * cosine, heights[i], 0.0
        for k in range(count):
            first, second, scale = waves[k, start:], waves[count + k, start:], scales[k]
            for i in range(size):
                real[i], imaginary[i] = (
                    real[i] * cosines[i] - imaginary[i] * sines[i],
                    real[i] * sines[i] + imaginary[i] * cosines[i],
                )
            for i in range(size):
                first[i], second[i] = real[i] * scale[i], imaginary[i] * scale[i]
    return waves.reshape(2 * count, points, lanes)


def differentiated(waves: Floats, rates: np.ndarray, derivative: int) -> Floats:
    """Of `harmonics` that each grow as exp(rate * x), for complex `rates`."""
    if not derivative:
        return waves
    product = (waves[: len(waves) // 2] + 1j * waves[len(waves) // 2 :]) * rates**derivative
    return np.concatenate([product.real, product.imag])
