"""Cosines and sines of a phase and of its multiples, which NumPy is ten times slower to give."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import smaller
from smoothbands.compiled.memory import allocate


@compiled
def harmonics(turns: Floats, envelope: Floats, sizes: Floats, blurs: Floats) -> Floats:
    """envelope * sizes[k] * exp(2 pi i (k + 1) turns), with the real parts first and then the imaginary ones.

    `turns` and `envelope` are (points, lanes), and `sizes` is (harmonics, lanes). Each wave is averaged over a normal
    distribution of the turns, whose variance at each point is in `blurs`.
    """
    (points, lanes), count = turns.shape, len(sizes)
    turns, envelope, rows = turns.ravel(), envelope.ravel(), 1 + 256 // lanes
    waves, block = np.empty((2 * count, points * lanes)), rows * lanes
    cosines = allocate(block)
    sines = allocate(block)
    real = allocate(block)
    imaginary = allocate(block)
    fades, steps = allocate(rows), allocate(2 * rows)
    for top in range(0, points, rows):
        used, start = smaller(rows, points - top), top * lanes
        phases, heights = turns[start:], envelope[start:]
        for i in range(used * lanes):
            # Series for a quarter of the angle, good to 1e-13, and then two doublings.
            angle = (phases[i] - np.rint(phases[i])) * (math.pi / 2)
            square, cosine, sine = angle * angle, 1.0, 1.0
            for term in range(14, 0, -2):
                cosine = 1 - cosine * square * (1 / (term * (term - 1)))
                sine = 1 - sine * square * (1 / (term * (term + 1)))
            cosine, sine = 2 * cosine * cosine - 1, 2 * angle * sine * cosine
            cosines[i], sines[i], real[i], imaginary[i] = 2 * cosine * cosine - 1, 2 * sine * cosine, heights[i], 0.0
        for row in range(used):
            fades[row] = 1.0
            steps[row] = steps[rows + row] = math.exp(-2 * math.pi**2 * blurs[top + row])
        for k in range(count):
            for i in range(used * lanes):
                real[i], imaginary[i] = (
                    real[i] * cosines[i] - imaginary[i] * sines[i],
                    real[i] * sines[i] + imaginary[i] * cosines[i],
                )
            first, second, size = waves[k, start:], waves[count + k, start:], sizes[k]
            for row in range(used):
                fade = fades[row] = fades[row] * steps[row]  # the first step to the power (k + 1)^2
                steps[row] *= steps[rows + row] ** 2
                for lane in range(np.uint64(lanes)):
                    at, scale = np.uint64(row * lanes) + lane, size[lane] * fade
                    first[at], second[at] = real[at] * scale, imaginary[at] * scale
    return waves.reshape(2 * count, points, lanes)


def differentiated(waves: Floats, rates: np.ndarray, derivative: int) -> Floats:
    """Of `harmonics` that each grow as exp(rate * x), for complex `rates`."""
    if not derivative:
        return waves
    product = (waves[: len(waves) // 2] + 1j * waves[len(waves) // 2 :]) * rates**derivative
    return np.concatenate([product.real, product.imag])
