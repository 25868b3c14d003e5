"""The numbers in a random program: small multiples of a half, so most arithmetic is exact."""

import torch

EPSILON = 0.25


def halves(*shape, seed):
    return torch.randint(-2, 3, shape, generator=torch.Generator().manual_seed(seed)) / 2


def variances(count, seed):
    """With EPSILON added, their roots are powers of two."""
    return 4 ** (halves(count, seed=seed) * 2).clamp(-1, 1) - EPSILON


def filled(layer, seed):
    for index, (name, tensor) in enumerate(layer.state_dict().items()):
        if name == "running_var":
            tensor.copy_(variances(len(tensor), seed))
        elif tensor.is_floating_point():
            tensor.copy_(halves(*tensor.shape, seed=seed + index))
    return layer
