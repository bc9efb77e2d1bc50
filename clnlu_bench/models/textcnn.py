"""TextCNN (Kim 2014): convolutions over word vectors, and the maximum over words."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench.models.tokens import Tokens
from clnlu_bench.models.word_encoder import WordEncoder
from clnlu_bench.settings import EncoderSettings

WINDOWS = (3, 4, 5)


class TextCnn(WordEncoder):
    """`hidden_size` is the number of filters for each window."""

    def __init__(self, settings: EncoderSettings, per_word: bool) -> None:
        super().__init__(settings, per_word)
        self.filters = nn.ModuleList(nn.Linear(w * self.vectors.size, settings.hidden_size) for w in WINDOWS)
        self.size = len(WINDOWS) * settings.hidden_size

    def encode(self, x: Tokens) -> Tensor:
        embedded = self.embed(x.ids)
        maps = []
        for window, filters in zip(WINDOWS, self.filters, strict=True):
            # A matrix product: the CPU's convolution kernels would be compiled anew for each shape.
            edged = functional.pad(embedded, (0, 0, (window - 1) // 2, window // 2))
            maps.append(filters(torch.cat([edged[:, i : i + x.shape[1]] for i in range(window)], -1)))
        features = torch.cat(maps, -1).relu() * x.mask[..., None]
        dropped: Tensor = self.dropout(features if self.per_word else features.amax(1))
        return dropped
