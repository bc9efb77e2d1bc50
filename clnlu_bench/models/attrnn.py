"""AttRNN: the attention-based bidirectional RNN of Liu and Lane 2016."""

import torch
from torch import Tensor, nn

from clnlu_bench.models.encoder import mean_over_tokens
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.models.word_encoder import WordEncoder
from clnlu_bench.settings import EncoderSettings

ATTENTION_SIZE = 32


class BiLstm(nn.Module):
    """Two one-way LSTMs. Unlike a packed sequence, this keeps the fused kernels, and it ignores padding too."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.leftward = nn.LSTM(input_size, hidden_size, batch_first=True)

    def forward(self, embedded: Tensor, x: Tokens) -> Tensor:
        """(B, L, input) to (B, L, 2 × hidden)."""
        # On a GPU, autocast would give cuDNN float16, in which small gradients vanish.
        mixed = embedded.is_cpu and torch.is_autocast_enabled("cpu")
        embedded = embedded.to(torch.get_autocast_dtype("cpu") if mixed else torch.float32)
        if embedded.is_cuda:  # cuDNN has no backward pass in eval mode, and without dropout the modes compute alike
            self.train(torch.is_grad_enabled())
        with torch.autocast(x.device.type, enabled=mixed):
            return torch.cat([self.rightward(embedded)[0], self._leftward(embedded, x)], -1)

    def _leftward(self, embedded: Tensor, x: Tokens) -> Tensor:
        count, width = x.shape
        mirrored = (x.lengths[:, None] - 1 - torch.arange(width, device=x.device)) % width
        order = (mirrored + width * torch.arange(count, device=x.device)[:, None]).flatten()

        def mirror(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, order).view(values.shape)

        return mirror(self.leftward(mirror(embedded))[0])


class Attention(nn.Module):
    """The feed-forward network g, which scores word k for word i from their two states."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(size, 2 * ATTENTION_SIZE)
        self.score = nn.Linear(ATTENTION_SIZE, 1, bias=False)

    def forward(self, states: Tensor, x: Tokens) -> Tensor:
        """Each word's state h and context c, side by side: (B, L, size) to (B, L, 2 × size)."""
        queries, keys = self.project(states).chunk(2, -1)
        energies = self.score(torch.tanh(queries[:, :, None] + keys[:, None]))[..., 0]
        weights = energies.masked_fill(~x.mask[:, None], -torch.inf).softmax(-1)
        context = weights @ states
        return torch.cat([states.to(context.dtype), context], -1)


class AttRnn(WordEncoder):
    def __init__(self, settings: EncoderSettings, per_word: bool) -> None:
        super().__init__(settings, per_word)
        self.bilstm = BiLstm(self.vectors.size, settings.hidden_size)
        self.attention = Attention(2 * settings.hidden_size)
        self.size = 4 * settings.hidden_size

    def encode(self, x: Tokens) -> Tensor:
        states = self.bilstm(self.dropout(self.embed(x.ids)), x)
        features: Tensor = self.attention(self.dropout(states), x)
        return features if self.per_word else mean_over_tokens(features, x)
