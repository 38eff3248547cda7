import pytest
import timm
import torch
from safetensors.torch import load_file

from footage import WEIGHTS
from reelsift import demo
from reelsift.features import mobilenet, weights


@pytest.mark.parametrize("depth", [mobilenet.TO_STRIDE_8, mobilenet.WHOLE])
def test_it_gives_what_timm_gives(depth):
    path = weights.locate(weights.MOBILENET, WEIGHTS)
    theirs = timm.create_model("mobilenetv2_100").eval()
    theirs.load_state_dict(load_file(path))
    rgb = torch.tensor(demo.scene(1)[None, :150, :150])
    mean, std = (torch.tensor(theirs.pretrained_cfg[name]) for name in ("mean", "std"))
    x = ((rgb / 255 - mean) / std).permute(0, 3, 1, 2)
    with torch.no_grad():
        early = theirs.blocks[:3](theirs.bn1(theirs.conv_stem(x)))
        expected = theirs.forward_features(x) if depth == mobilenet.WHOLE else early
    torch.testing.assert_close(mobilenet.load(path, "cpu", depth)(rgb), expected, rtol=0, atol=2e-3)
