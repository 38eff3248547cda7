"""The peer that one would write in an afternoon: decord, MobileNetV2 and scikit-learn.

python benchmarks/plain.py VIDEO
"""

import sys

import numpy as np
import timm
import torch
from decord import VideoReader
from sklearn.neighbors import NearestNeighbors

BATCH = 16

network = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True, num_classes=0).eval()
video, features = VideoReader(sys.argv[1], width=224, height=224), []
with torch.inference_mode():
    for first in range(0, len(video), BATCH):
        frames = video.get_batch(range(first, min(first + BATCH, len(video)))).asnumpy()
        features.append(network(torch.from_numpy(frames).permute(0, 3, 1, 2) / 127.5 - 1).numpy())
features = np.concatenate(features)
distances, _ = NearestNeighbors(n_neighbors=2).fit(features[::10]).kneighbors(features)
print(distances[:, 1].argsort()[::-1][:10])
