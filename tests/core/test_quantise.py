import numpy as np
import onnx
import torch
from torch import nn

from clinfer.runtime import Graph, agrees
from clinfer_training.networks import export_network
from clinfer_training.quantise import quantised


def test_inner_layers_take_7_bit_weights_and_the_answers_barely_move():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(2, 16, 3), nn.ReLU(), nn.Conv2d(16, 4, 1))
    pictures = np.random.default_rng(0).random((9, 1, 2, 16, 16), np.float32)
    new, *typical = ({"picture": picture} for picture in pictures)
    floats = export_network(network, new)
    small = quantised(floats, typical)

    weights = map(onnx.numpy_helper.to_array, onnx.load_from_string(small.onnx).graph.initializer)
    kernels = {len(each): each for each in weights if each.ndim == 4}
    assert (kernels[16].dtype, kernels[4].dtype) == (np.int8, np.float32)
    assert np.abs(kernels[16]).max() <= 64
    assert agrees(*(Graph(each.onnx)(**new)["probabilities"] for each in (small, floats)), 0.02)
