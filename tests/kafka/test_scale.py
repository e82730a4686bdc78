"""By model and by member."""

import numpy as np

import sideway
from scripts.harness import wait_until
from tests.kafka.streams import accuracy, labelled, records, teach


def test_each_value_of_a_field_has_its_own_model_up_to_the_cap(stack):
    flags = "--model-by", "tenant", "--max-models", 4, "--partitions", 2
    stack.launch(*flags)
    stack.start(*flags)
    stack.workers[0].ready()
    stack.send("records", labelled(records(1500, tenant="a")) + labelled(records(1500, 2000, tenant=7), True))
    stack.wait_status(learned=3000, models=2)
    stack.settle()
    assert accuracy(stack, tenant="a") > 0.9
    assert accuracy(stack, inverted=True, tenant="7") > 0.9
    assert stack.ask([{"tenant": "new", "amount": 1}])[0] | {"id": 0} == {
        "id": 0, "label": None, "probabilities": {}, "version": 0, "model": "new",
    }  # fmt: skip
    assert "there is no model 'b'" in stack.cli("status", "--model", "b", check=False).stderr
    assert "name one with --model" in stack.cli("resume", check=False).stderr

    stack.send("records", [{"tenant": f"junk{n}", "amount": 1, "label": "ok"} for n in range(500)])
    wait_until(lambda: "--max-models" in "".join(stack.status()["warnings"]), "the warning")
    assert stack.settle()["models"] < 20
    stack.workers[0].stop()
    assert accuracy(stack, inverted=True, tenant=7) > 0.9


def test_shards_give_the_answers_of_the_whole_ensemble(stack):
    stack.start("--shards", 3)
    second = stack.start("--roles", "predict")
    assert stack.ask([{"amount": 1}])[0]["label"] is None
    teach(stack)
    probe = [
        {name: value for name, value in record.items() if name != "id"} for record in records(300, seed=4)
    ]
    served = stack.ask(probe)
    assert second.said("shard has 1 partitions") or second.said("shard has 2 partitions")

    stack.cli("export", "whole.sideway")
    whole = sideway.load(stack.folder / "whole.sideway")
    shares = [[answer["probabilities"][label] for label in whole.classes] for answer in served]
    np.testing.assert_allclose(shares, whole.predict_proba_many(probe), atol=1e-5)
    stack.send("labels", [{"id": answer["id"], "label": answer["label"]} for answer in served])
    stack.wait_status(learned=1800, predicted=301)
