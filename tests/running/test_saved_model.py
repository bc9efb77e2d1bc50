import pytest
from cells import records_of

from clnlu_bench import ClnluError, load_model, registry


def demo(name):
    scenario = registry.scenario(name)
    return scenario.build(scenario.settings())


@pytest.mark.parametrize("scenario", ["demo-slots", "demo-intents"])
def test_a_kept_transformer_gives_the_recorded_predictions(tmp_path, tiny_bert, scenario):
    settings = {"encoder.name": tiny_bert}
    (record,) = records_of(tmp_path, "finetune", scenario=scenario, settings=settings, keep_model=True)
    model = load_model(tmp_path)
    for experience, result in zip(demo(scenario).experiences, record.slices, strict=True):
        predicted = model.predict([each.text for each in experience.test], task=experience.name)
        names = [[record.labels[label] for label in labels] for labels in result.predictions]
        assert predicted == (names if scenario == "demo-slots" else [name for (name,) in names])
    assert str(tmp_path) not in record.model_dump_json() and tiny_bert not in record.model_dump_json()


def test_a_tagger_takes_words_that_it_never_saw(tmp_path):
    records_of(tmp_path, "progmodel", keep_model=True)
    model = load_model(tmp_path)
    assert model.words("Book Zanzibar, please") == ["Book", "Zanzibar", ",", "please"]
    assert [len(tags) for tags in model.predict(["Book Zanzibar, please", ["new york"]])] == [4, 1]
    assert model.predict([]) == []


def test_misuse_and_damage_get_clear_errors(tmp_path):
    records_of(tmp_path, "mell", scenario="demo-intents", keep_model=True)
    model = load_model(tmp_path)
    with pytest.raises(ClnluError, match="Unknown task"):
        model.predict(["add an alarm"])
    with pytest.raises(ClnluError, match="list of texts"):
        model.predict("add an alarm", task="task-1")
    (path,) = tmp_path.rglob("*.safetensors")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ClnluError, match="Cannot read the model"):
        load_model(path)
