"""Every fast path computes the same outputs and gradients as PyTorch's own layers in float64."""

import copy

import pytest
import torch

from pixeldrift.encoders.block import Block

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def make_case(channels, height, width, scales, ties, count=2):
    torch.manual_seed(height * width + channels)
    block = Block(channels, 64)
    images = torch.randn(count, channels, height, width)
    with torch.no_grad():
        block.norm.weight.uniform_(0.5, 1.5)
        block.norm.bias.normal_()
        if scales == "mixed":
            block.norm.weight[::2] *= -1
            block.norm.weight[5] = 0
        block.conv.bias[7] = -1000  # a channel that is zero everywhere
        if ties:  # small whole numbers give exactly equal outputs from different inputs, in any precision
            images = images.round().clamp(-1, 1) * (torch.rand_like(images) < 0.3)
            block.conv.weight.copy_(torch.randint_like(block.conv.weight, -1, 2))
            block.conv.bias.round_()
    return block, images.contiguous(memory_format=torch.channels_last)


def results(block, images, run):
    images = images.clone().requires_grad_(images.shape[1] != 3)
    output = run(block, images)
    upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(output)
    inputs = [*block.parameters(), *([images] if images.requires_grad else [])]
    return [output.detach(), *torch.autograd.grad(output, inputs, upstream)]


def assert_matches_plain(block, images, run, tolerance):
    reference = copy.deepcopy(block).double()
    reference.plain = True
    expected = results(reference, images.double(), Block.forward)
    for ours, theirs in zip(results(block, images, run), expected, strict=True):
        assert ours.shape == theirs.shape
        assert (ours.double() - theirs).norm() <= tolerance * theirs.norm()


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("scales", ["positive", "mixed"])
@pytest.mark.parametrize("shape", [(3, 16, 16), (8, 7, 9), (8, 2, 2), (3, 10, 5)])
def test_cpu_path(shape, scales, ties):
    assert_matches_plain(*make_case(*shape, scales, ties), Block.forward, 1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:triton")
@pytest.mark.skipif(torch.cuda.is_available(), reason="the kernels are compiled for the GPU instead")
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("shape", [(3, 18, 22), (3, 2, 2), (8, 14, 22), (8, 4, 2)])
def test_kernels_in_the_interpreter(shape, ties):
    pytest.importorskip("triton")
    from pixeldrift.encoders.fused import fused_block

    def run(block, images):
        return fused_block(images, block.conv, block.norm, torch.float32)

    assert_matches_plain(*make_case(*shape, "mixed", ties), run, 1e-4)


@needs_gpu
@pytest.mark.parametrize("shape", [(3, 128, 128), (3, 18, 22), (64, 64, 64), (8, 14, 22), (8, 4, 4), (8, 7, 9)])
def test_gpu_path_in_bfloat16(shape):
    # Whole numbers are exact in bfloat16, so both sides pick the same winners and only rounding differs.
    block, images = make_case(*shape, "mixed", ties=True, count=5)

    def run(block, images):
        with torch.autocast("cuda", torch.bfloat16):
            return block(images)

    assert_matches_plain(block.cuda(), images.cuda(), run, 0.02)
