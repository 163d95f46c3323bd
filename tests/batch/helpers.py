import io
import json
from functools import cache

from clinfer.catalog import SHIPPED_MODELS, load_predictor
from clinfer.tasks.base import Options
from clinfer.tasks.batch_output import JsonWriter


@cache
def shipped(task, name="default"):
    return load_predictor(SHIPPED_MODELS / task / name)


def answer(predictor, record, **options):
    checked = predictor.read(json.dumps(record).encode())
    return predictor.predict([checked], Options(**options))[0]


def written(predictor, content, writer=JsonWriter, max_rows=None):
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    output = writer(predictor.card)
    chunks = map(predictor.score, predictor.read_batch(stream, max_rows))
    return b"".join(output.document(map(output.rows, chunks)))


def results(predictor, content):
    return json.loads(written(predictor, content))["results"]


def pointers(refusal):
    return [error.pointer for error in refusal.errors]
