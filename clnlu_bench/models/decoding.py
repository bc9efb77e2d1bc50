"""From scores to labels. How that is done is the board's choice, and the same for all its rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clnlu_bench.models.encoder import Fixed
from clnlu_bench.models.tokens import Tokens, sent
from clnlu_bench.problems.tally import INTENT


class Decoder(Fixed):
    """Takes the best label at each place or, with `iob`, the best sequence with no I- tag that lacks its B- tag."""

    def __init__(self, labels: Sequence[str] = (), iob: bool = False) -> None:
        self.allowed = allowed_transitions(labels) if iob else None
        self.is_intent = torch.tensor([label.startswith(INTENT) for label in labels], dtype=torch.bool)

    def best(self, scores: Tensor, x: Tokens) -> Tensor:
        """Scores (B, C, 1 + L) are a frame's, whose first place takes an intent and whose others take tags."""
        if scores.dim() == 2 or scores.shape[2] == x.shape[1] or not len(self.is_intent):
            return self._tags(scores, x)
        is_intent = sent(self.is_intent[: scores.shape[1], None], x.device)
        intent = scores[..., :1].masked_fill(~is_intent, -torch.inf).argmax(1)
        return torch.cat([intent, self._tags(scores[..., 1:].masked_fill(is_intent, -torch.inf), x)], 1)

    def _tags(self, scores: Tensor, x: Tokens) -> Tensor:
        if self.allowed is None:
            return scores.argmax(1)
        count = scores.shape[1]
        allowed = torch.cat([self.allowed[:count, :count], self.allowed[-1:, :count]])
        return viterbi(scores.float().log_softmax(1), x.word_starts, sent(allowed, x.device))


def allowed_transitions(tags: Sequence[str]) -> Tensor:
    """(C + 1, C): whether the column's tag may follow the row's. The last row is the start of an utterance."""
    # Where the data has no B- tag for a slot, its I- tag must be able to start one.
    continues = {tag for tag in tags if tag[:2] == "I-" and f"B-{tag[2:]}" in tags}
    return torch.tensor([[tag not in continues or tag[2:] == last[2:] for tag in tags] for last in [*tags, "O"]])


def viterbi(log_probabilities: Tensor, is_word: Tensor, allowed: Tensor) -> Tensor:
    """The likeliest allowed tags (B, L), from (B, C, L). Positions that are not words are passed over."""
    count, tags, width = log_probabilities.shape
    barred = torch.where(allowed, 0.0, -torch.inf)
    states = torch.arange(tags + 1, device=is_word.device)
    best = torch.where(states == tags, 0.0, -torch.inf).expand(count, -1)
    came_from = []
    for position in range(width):
        scores, sources = (best[:, :, None] + barred).max(1)
        scores = torch.nn.functional.pad(scores + log_probabilities[..., position], (0, 1), value=-torch.inf)
        moves = is_word[:, position, None]
        best = torch.where(moves, scores, best)
        came_from.append(torch.where(moves, torch.nn.functional.pad(sources, (0, 1)), states))
    path = [best.argmax(1)]
    for sources in came_from[:0:-1]:
        path.append(sources.gather(1, path[-1][:, None])[:, 0])
    return torch.stack(path[::-1], 1)
