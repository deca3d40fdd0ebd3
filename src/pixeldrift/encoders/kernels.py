"""Triton kernels for ReLU, instance norm and 2 x 2 max pooling in one pass, forwards and backwards.

One program takes one image and a range of channels, and walks over the pooling windows twice: once for
the statistics and once to apply them. With STEM it also computes the first block's convolution, so the
network's largest tensor is never stored: going backwards, it is computed again.

Tensors are channels-last with even height and width. A STEM source is the image with a border of one
pixel and a fourth channel of zeros, which makes the 4 x 4 pixels under a window four aligned runs of 16.
"""

# mypy: ignore-errors
# Triton compiles these functions, and its argument types are not Python's.

import triton
import triton.language as tl


@triton.jit
def _taps(c, corner: tl.constexpr):
    """Where a corner's 3 x 3 x 3 filter lies in the 64 values under a window: weight offsets, and a mask."""
    k = tl.arange(0, 64)
    row, column, colour = k // 16 - corner // 2, k % 16 // 4 - corner % 2, k % 4
    inside = (row >= 0) & (row < 3) & (column >= 0) & (column < 3) & (colour < 3)
    return c[None, :] * 27 + (colour * 9 + row * 3 + column)[:, None], inside[:, None]


@triton.jit
def _filters(weight, c, corner: tl.constexpr, dtype: tl.constexpr, STEM: tl.constexpr):
    filters = 0
    if STEM:
        offsets, inside = _taps(c, corner)
        filters = tl.load(weight + offsets, mask=inside, other=0.0).to(dtype)
    return filters


@triton.jit
def _corner(w, c, across, channels, corner: tl.constexpr):
    """Offsets of one corner of each window within an image's convolution output."""
    pixel = (2 * (w // across) + corner // 2) * 2 * across + 2 * (w % across) + corner % 2
    return pixel[:, None] * channels + c[None, :]


@triton.jit
def _rectified(source, f0, f1, f2, f3, bias, w, c, live, across, channels, STEM: tl.constexpr):
    """The four corners of each window after the ReLU, zero outside `live`, and what was loaded for them."""
    if STEM:
        k = tl.arange(0, 64)
        first = 2 * (w // across) * (across + 1) + w % across
        offsets = (first[:, None] + (k // 16)[None, :] * (across + 1)) * 8 + (k % 16)[None, :]
        patch = tl.load(source + offsets, mask=live, other=0.0)
        y0, y1, y2, y3 = tl.dot(patch, f0), tl.dot(patch, f1), tl.dot(patch, f2), tl.dot(patch, f3)
    else:
        patch = 0
        y0 = tl.load(source + _corner(w, c, across, channels, 0), mask=live, other=0.0).to(tl.float32)
        y1 = tl.load(source + _corner(w, c, across, channels, 1), mask=live, other=0.0).to(tl.float32)
        y2 = tl.load(source + _corner(w, c, across, channels, 2), mask=live, other=0.0).to(tl.float32)
        y3 = tl.load(source + _corner(w, c, across, channels, 3), mask=live, other=0.0).to(tl.float32)
    add = tl.where(live, bias[None, :], 0.0)
    return (
        tl.maximum(y0 + add, 0.0),
        tl.maximum(y1 + add, 0.0),
        tl.maximum(y2 + add, 0.0),
        tl.maximum(y3 + add, 0.0),
        patch,
    )


@triton.jit
def _pooled(r0, r1, r2, r3, scale):
    """The corner that is largest after scaling. A scale of zero ties all four, and the first wins."""
    sign = tl.where(scale < 0, -1.0, 1.0)[None, :]
    best = tl.maximum(tl.maximum(r0 * sign, r1 * sign), tl.maximum(r2 * sign, r3 * sign)) * sign
    return tl.where(scale[None, :] == 0, r0, best)


@triton.jit(do_not_specialize=["windows", "across"])
def forward(
    source, weight, bias, scale, shift, pooled, output, moments, source_stride, windows, across, channels,
    EPS: tl.constexpr, STEM: tl.constexpr, WINDOWS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """Writes `output`, the `pooled` values before normalising, and `moments` (N, 2, C): mean and 1 / SD."""
    image = tl.program_id(1).to(tl.int64)
    c = tl.program_id(0) * CHANNELS + tl.arange(0, CHANNELS)
    dtype: tl.constexpr = source.dtype.element_ty
    source += image * source_stride
    pooled += image * windows * channels
    output += image * windows * channels
    f0, f1 = _filters(weight, c, 0, dtype, STEM), _filters(weight, c, 1, dtype, STEM)
    f2, f3 = _filters(weight, c, 2, dtype, STEM), _filters(weight, c, 3, dtype, STEM)
    biases, scales = tl.load(bias + c), tl.load(scale + c)

    total = tl.zeros((WINDOWS, CHANNELS), tl.float32)
    squares = tl.zeros((WINDOWS, CHANNELS), tl.float32)
    for start in range(0, windows, WINDOWS):
        w = start + tl.arange(0, WINDOWS)
        live = (w < windows)[:, None]
        r0, r1, r2, r3, _ = _rectified(source, f0, f1, f2, f3, biases, w, c, live, across, channels, STEM)
        total += r0 + r1 + r2 + r3
        squares += r0 * r0 + r1 * r1 + r2 * r2 + r3 * r3
        best = _pooled(r0, r1, r2, r3, scales)
        tl.store(pooled + w[:, None] * channels + c[None, :], best.to(dtype), mask=live)
    mean = tl.sum(total, 0) / (4 * windows)
    inverse = tl.rsqrt(tl.maximum(tl.sum(squares, 0) / (4 * windows) - mean * mean, 0.0) + EPS)
    tl.store(moments + image * 2 * channels + c, mean)
    tl.store(moments + (image * 2 + 1) * channels + c, inverse)

    tl.debug_barrier()  # the next loop reads what other threads stored
    gain, shifts = (scales * inverse)[None, :], tl.load(shift + c)[None, :]
    for start in range(0, windows, 2 * WINDOWS):
        v = start + tl.arange(0, 2 * WINDOWS)
        offsets, inside = v[:, None] * channels + c[None, :], (v < windows)[:, None]
        value = tl.load(pooled + offsets, mask=inside, other=0.0).to(tl.float32)
        tl.store(output + offsets, ((value - mean[None, :]) * gain + shifts).to(dtype), mask=inside)


@triton.jit
def _pass_back(r, best, pending, slope, level):
    """The gradient at one corner, and the pooled gradient that is left for the later corners."""
    won = r == best
    gradient = tl.where(r > 0, r * slope + level + tl.where(won, pending, 0.0), 0.0)
    return gradient, tl.where(won, 0.0, pending)


@triton.jit
def _store_filters(target, c, gradient, channels, corner: tl.constexpr):
    offsets, inside = _taps(c, corner)
    tl.store(target + corner * channels * 27 + offsets, gradient, mask=inside)


@triton.jit(do_not_specialize=["windows", "across"])
def backward(
    source, weight, bias, scale, pooled, moments, upstream, target, sums, source_stride, windows, across, channels,
    STEM: tl.constexpr, WINDOWS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """Writes `sums` (N, 3, C), the gradients of bias, scale and shift, and `target`.

    `target` is the source's gradient or, with STEM, the weight's gradient by image and corner (N, 4, C, 27).
    """
    image = tl.program_id(1).to(tl.int64)
    c = tl.program_id(0) * CHANNELS + tl.arange(0, CHANNELS)
    dtype: tl.constexpr = source.dtype.element_ty
    source += image * source_stride
    pooled += image * windows * channels
    upstream += image * windows * channels
    target += image * (4 * 27 * channels if STEM else source_stride)
    biases, scales = tl.load(bias + c), tl.load(scale + c)
    mean = tl.load(moments + image * 2 * channels + c)
    inverse = tl.load(moments + (image * 2 + 1) * channels + c)

    total = tl.zeros((2 * WINDOWS, CHANNELS), tl.float32)
    product = tl.zeros((2 * WINDOWS, CHANNELS), tl.float32)
    for start in range(0, windows, 2 * WINDOWS):
        v = start + tl.arange(0, 2 * WINDOWS)
        offsets, inside = v[:, None] * channels + c[None, :], (v < windows)[:, None]
        above = tl.load(upstream + offsets, mask=inside, other=0.0).to(tl.float32)
        total += above
        product += above * (tl.load(pooled + offsets, mask=inside, other=0.0).to(tl.float32) - mean[None, :])
    by_shift, by_scale = tl.sum(total, 0), tl.sum(product, 0) * inverse
    tl.store(sums + (image * 3 + 1) * channels + c, by_scale)
    tl.store(sums + (image * 3 + 2) * channels + c, by_shift)

    # Through the mean and the variance, every pixel gets a gradient that is linear in its own value.
    gain = scales * inverse
    slope = (-gain * inverse * by_scale / (4 * windows))[None, :]
    level = (-gain * by_shift / (4 * windows))[None, :] - slope * mean[None, :]
    f0, f1 = _filters(weight, c, 0, dtype, STEM), _filters(weight, c, 1, dtype, STEM)
    f2, f3 = _filters(weight, c, 2, dtype, STEM), _filters(weight, c, 3, dtype, STEM)
    by_bias = tl.zeros((WINDOWS, CHANNELS), tl.float32)
    by_f0 = tl.zeros((64, CHANNELS), tl.float32)
    by_f1, by_f2, by_f3 = by_f0, by_f0, by_f0
    for start in range(0, windows, WINDOWS):
        w = start + tl.arange(0, WINDOWS)
        live = (w < windows)[:, None]
        r0, r1, r2, r3, patch = _rectified(source, f0, f1, f2, f3, biases, w, c, live, across, channels, STEM)
        best = _pooled(r0, r1, r2, r3, scales)
        pending = tl.load(upstream + w[:, None] * channels + c[None, :], mask=live, other=0.0) * gain[None, :]
        g0, pending = _pass_back(r0, best, pending, slope, level)
        g1, pending = _pass_back(r1, best, pending, slope, level)
        g2, pending = _pass_back(r2, best, pending, slope, level)
        g3, pending = _pass_back(r3, best, pending, slope, level)
        by_bias += g0 + g1 + g2 + g3
        if STEM:
            by_f0 = tl.dot(tl.trans(patch), g0.to(dtype), by_f0)
            by_f1 = tl.dot(tl.trans(patch), g1.to(dtype), by_f1)
            by_f2 = tl.dot(tl.trans(patch), g2.to(dtype), by_f2)
            by_f3 = tl.dot(tl.trans(patch), g3.to(dtype), by_f3)
        else:
            tl.store(target + _corner(w, c, across, channels, 0), g0.to(dtype), mask=live)
            tl.store(target + _corner(w, c, across, channels, 1), g1.to(dtype), mask=live)
            tl.store(target + _corner(w, c, across, channels, 2), g2.to(dtype), mask=live)
            tl.store(target + _corner(w, c, across, channels, 3), g3.to(dtype), mask=live)
    tl.store(sums + image * 3 * channels + c, tl.sum(by_bias, 0))
    if STEM:
        _store_filters(target, c, by_f0, channels, 0)
        _store_filters(target, c, by_f1, channels, 1)
        _store_filters(target, c, by_f2, channels, 2)
        _store_filters(target, c, by_f3, channels, 3)
