"""The paper's preprocessing: a picture of the traces, denoised, then a bank of Gabor filters.

The picture is drawn anew from the digitised leads. That masks the printed text, and hides the
layout, from both of which a network can read a data set's classes.
"""

from functools import cache

import cv2
import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.ecg.beats import without_wander
from clinfer.tasks.ecg.leads import SAMPLES, Leads

HEIGHT, WIDTH = 192, 384
ROWS, COLUMNS = 4, 4  # three rows of leads, and the rhythm strip
OVERSAMPLING = 3
PIXELS_PER_MV = 16
BUTTERWORTH_CUTOFF = 0.3  # cycles a pixel
BUTTERWORTH_ORDER = 2
WAVELET, WAVELET_LEVELS = "db4", 2
GAUSSIAN_MAD = 0.6745
WAVELENGTHS = (4, 8)  # pixels
ORIENTATIONS = 4
STRIDE = 4
CHANNELS = 2 * len(WAVELENGTHS) * ORIENTATIONS


def draw_page(leads: Leads, strip: Array) -> Array:
    """A 3×4 page with this rhythm strip, as ink from 0 to 1."""
    canvas = np.zeros((HEIGHT * OVERSAMPLING, WIDTH * OVERSAMPLING), np.uint8)
    window = SAMPLES // COLUMNS
    traces = [(ROWS - 1, 0, strip)]
    for lead, level in enumerate(without_wander(leads.millivolts)):
        column, row = divmod(lead, ROWS - 1)
        traces.append((row, column * window, level[leads.shown[lead]][:window]))
    for row, start, millivolts in traces:
        x = (start + np.arange(len(millivolts))) * WIDTH / SAMPLES
        y = (row + 0.5) * HEIGHT / ROWS - PIXELS_PER_MV * millivolts
        points = np.rint(np.c_[x, y] * OVERSAMPLING).astype(np.int32)
        cv2.polylines(canvas, [points], False, 255, 2)
    return cv2.resize(canvas.astype(np.float32), (WIDTH, HEIGHT), None, 0, 0, cv2.INTER_AREA) / 255


def denoise(picture: Array) -> Array:
    """Butterworth low-pass, adaptive wavelet shrinkage, then zero mean and unit deviation."""
    import pywt

    radius = np.hypot(np.fft.fftfreq(HEIGHT)[:, None], np.fft.rfftfreq(WIDTH))
    passed = 1 / (1 + (radius / BUTTERWORTH_CUTOFF) ** (2 * BUTTERWORTH_ORDER))
    smoothed = np.fft.irfft2(np.fft.rfft2(picture) * passed).astype(np.float32)
    coarse, *levels = pywt.wavedec2(smoothed, WAVELET, level=WAVELET_LEVELS)
    noise = float(np.median(np.abs(levels[-1][-1]))) / GAUSSIAN_MAD
    shrunk = [tuple(_bayes_shrink(band, noise) for band in bands) for bands in levels]
    clean: Array = pywt.waverec2([coarse, *shrunk], WAVELET)
    normalised: Array = (clean - clean.mean()) / max(float(clean.std()), 1e-6)
    return normalised


def gabor_maps(picture: Array) -> Array:
    """(CHANNELS, HEIGHT / STRIDE, WIDTH / STRIDE): each filter's magnitude, then its phase."""
    size = (WIDTH // STRIDE, HEIGHT // STRIDE)
    maps = []
    for kernels in _bank():
        real, imaginary = (cv2.filter2D(picture, cv2.CV_32F, kernel) for kernel in kernels)
        magnitude, phase = cv2.magnitude(real, imaginary), np.arctan2(imaginary, real)
        faded_phase = phase * magnitude  # on bare paper the phase is only rounding error
        maps += [cv2.resize(m, size, None, 0, 0, cv2.INTER_AREA) for m in (magnitude, faded_phase)]
    return np.stack(maps)


def _bayes_shrink(band: Array, noise: float) -> Array:
    """Soft thresholding, the harder the less signal the band holds."""
    threshold = noise**2 / np.sqrt(max(float(band.var()) - noise**2, 1e-12))
    shrunk: Array = np.sign(band) * np.maximum(np.abs(band) - np.float32(threshold), 0)
    return shrunk


@cache
def _bank() -> list[tuple[Array, Array]]:
    bank = []
    for wavelength in WAVELENGTHS:
        size, sigma = (2 * wavelength + 1,) * 2, 0.4 * wavelength
        for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
            even, odd = (
                cv2.getGaborKernel(size, sigma, angle, wavelength, 1, phase, cv2.CV_32F)
                for phase in (0, np.pi / 2)
            )
            bank.append(((even - even.mean()) / np.abs(even).sum(), odd / np.abs(even).sum()))
    return bank
