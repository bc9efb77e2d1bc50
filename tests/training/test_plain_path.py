"""The engine learns what stock Avalanche learns from padded batches, once nothing is left to chance."""

import shutil

import torch
import transformers
from avalanche.training import Naive
from avalanche.training.plugins import EvaluationPlugin
from cells import experiment_of
from torch import nn

from clnlu_bench import avalanche_benchmark

EPOCHS, LR, WHOLE_EXPERIENCE = 4, 0.001, 1000


class Plain(nn.Module):
    """`labels` is how many have arrived."""

    labels = 0

    def __init__(self, folder):
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(folder, add_pooling_layer=False)
        self.head = nn.Linear(self.encoder.config.hidden_size, 12)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x):
        real = x.mask[..., None]
        states = self.encoder(x.ids, x.mask.long())[0]
        return self.head((states * real).sum(1) / real.sum(1))[:, : self.labels]


def test_fine_tuning_gives_stock_avalanches_logits_after_every_step(tmp_path, tiny_bert):
    folder = shutil.copytree(tiny_bert, tmp_path / "no-dropout")
    config = transformers.AutoConfig.from_pretrained(folder, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    config.save_pretrained(folder)
    train = {"train.epochs": EPOCHS, "train.lr": LR, "train.batch_size": WHOLE_EXPERIENCE, "run.precision": "float32"}
    experiment = experiment_of(
        tmp_path, "finetune", scenario="demo-classes", settings=train | {"encoder.name": str(folder)}
    )
    ours, plain = experiment.model.learner.model, Plain(folder)
    x = ours.encoder.tokenize([utterance.text for each in experiment.experiences for utterance in each.test])
    for experience in avalanche_benchmark("demo-classes", ours.encoder).train_stream:
        plain.labels += len(experience.classes_in_this_experience)
        Naive(
            model=plain,
            optimizer=torch.optim.Adam(plain.parameters(), LR),
            train_mb_size=WHOLE_EXPERIENCE,
            train_epochs=EPOCHS,
            evaluator=EvaluationPlugin(loggers=[]),
        ).train(experience)
        experiment.advance()
        expected = plain(x)
        assert expected.std() > 0.01
        torch.testing.assert_close(ours(x), expected, atol=1e-4, rtol=0)
