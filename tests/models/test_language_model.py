"""Generation, against transformers' own."""

import pytest
import torch
import transformers

from clnlu_bench import NO_ANSWER, ClnluError, ContinualModel, EncoderSettings, Examples, LanguageModel, Utterance
from clnlu_bench.data.relabelling import Relabelling

TEXTS, NAMES = ["wake me up", "play some jazz music"], ["alarm", "play_music"]
DATA = [*map(Utterance, TEXTS, NAMES)]


@pytest.fixture(params=[False, True], ids=["packed", "padded"])
def model(request, tiny_decoder):
    """Its output layer has every token."""
    made = LanguageModel(EncoderSettings(name=tiny_decoder)).eval()
    if request.param:
        made.encoder.pays_for_padding = True
        made.encoder.network.set_attn_implementation("sdpa")
    made.name_labels(NAMES)
    every = torch.arange(made.encoder.network.config.vocab_size)[None]
    x = made.encoder.tokenize(["add"])
    known = Examples(type(x)(every, every >= 0, every < 0, x.texts), torch.zeros(1).long(), torch.zeros(1).long())
    made.grow(known, known)
    return made


@pytest.fixture
def stock(tiny_decoder):
    return transformers.AutoModelForCausalLM.from_pretrained(tiny_decoder).eval()


def test_the_loss_is_the_stock_models_on_the_answers(model, stock):
    x, losses = model.encoder.tokenize(TEXTS), []
    for label, (ids, real) in enumerate(zip(x.ids, x.mask, strict=True)):
        answer = model.answers[label][model.answers[label] >= 0]
        logits = stock(torch.cat([ids[real], answer])[None]).logits[0, -len(answer) : -1]
        losses += torch.nn.functional.cross_entropy(logits, answer[1:], reduction="none")
    torch.testing.assert_close(model.loss(x, torch.tensor([0, 1])), torch.stack(losses).mean())


@torch.no_grad()
def test_it_answers_as_stock_greedy_generation_does_and_a_non_label_is_no_answer(model, stock):
    x = model.encoder.tokenize(TEXTS)
    assert model.decode(model.scored(x), x).tolist() == [NO_ANSWER] * 2
    prompts = [torch.tensor([[*ids[real], model.line_break]]) for ids, real in zip(x.ids, x.mask, strict=True)]
    options = {"max_new_tokens": 4, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    written = [stock.generate(each, attention_mask=torch.ones_like(each), **options) for each in prompts]
    model.answers = torch.cat([each.sequences[:, -5:] for each in written])
    likelihoods = [torch.cat(each.logits).log_softmax(1).amax(1).sum() for each in written]
    torch.testing.assert_close(model.scored(x).diagonal(), torch.stack(likelihoods))


def test_lamol_learns_to_answer_and_to_invent_and_follows_retired_labels(tiny_decoder):
    kept = ContinualModel.new("classes", "lamol", {"encoder.name": tiny_decoder, "train.epochs": 60, "train.lr": 5e-3})
    kept.learn(DATA * 8)
    assert kept.predict(TEXTS) == NAMES
    network = kept.learner.model
    invented = network.invent(network.openings.expand(20, 1, -1), longest=12, top_k=2)
    pairs = [(text.strip(), NAMES[label]) for text, label in zip(invented.x.texts, invented.y, strict=True)]
    assert set(pairs) >= set(zip(TEXTS, NAMES, strict=True))
    kept.relabel(Relabelling.parse([], ["alarm"], NAMES))
    assert [(each.intent, each.confidence > 0) for each in kept.frames(TEXTS)] == [(None, False), (NAMES[1], True)]


def test_an_encoder_cannot_write(tiny_bert):
    with pytest.raises(ClnluError, match="needs the encoder decoder"):
        ContinualModel.new("classes", "lamol", {"encoder.name": tiny_bert})
