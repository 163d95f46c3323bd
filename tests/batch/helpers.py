import io
import json
from functools import cache

import orjson

from clinfer.catalog import SHIPPED_MODELS, load_predictor
from clinfer.tasks import get_task
from clinfer.tasks.batch_output import JsonWriter


@cache
def shipped(task, name="default"):
    return load_predictor(SHIPPED_MODELS / task / name)


def answer(predictor, record, explain=False):
    """As the task's typed answer, which the plain one must match without any conversion."""
    checked = predictor.read(json.dumps(record).encode())
    [fields] = predictor.predict([checked])
    if explain:
        fields["explanation"] = predictor.explain(checked).model_dump()
    sent = orjson.dumps(fields)
    typed = get_task(predictor.card.task).response.model_validate_json(sent, strict=True)
    assert typed.model_dump(exclude_none=True) == json.loads(sent)
    return typed


def written(predictor, content, writer=JsonWriter, max_rows=None):
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    output = writer(predictor.card)
    chunks = map(predictor.score, predictor.read_batch(stream, max_rows))
    return b"".join(output.document(map(output.rows, chunks)))


def results(predictor, content):
    return json.loads(written(predictor, content))["results"]


def pointers(refusal):
    return [error.pointer for error in refusal.errors]
