"""FastAPI as its tutorial has it: python -m benchmarks.peers.textbook PORT TASK LOOP HTTP"""

import sys
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException

from clinfer.catalog import find_model, load_predictor
from clinfer.errors import Refusal
from clinfer.tasks import get_task

port, task, loop, http = sys.argv[1:]
predictor: Any = load_predictor(find_model(task, None, None))
app = FastAPI()


@app.post("/predict", response_model=get_task(task).response, response_model_exclude_none=True)
def predict(record: dict[str, Any]) -> Any:
    try:
        return predictor.predict([predictor.check(record)])[0]
    except Refusal as refusal:
        raise HTTPException(refusal.status, str(refusal)) from None


uvicorn.run(app, host="127.0.0.1", port=int(port), loop=loop, http=http)
