"""usage: serve_fastapi.py MODEL.onnx

The ONNX export behind FastAPI and ONNX Runtime, with the requests and replies of `lockstep serve`.
It is the fastest such server that we could write: uvloop, httptools and orjson, no validation by
pydantic, no log, no thread pool, and one thread in the runtime.
"""

import json
import socket
import sys

import numpy as np
import onnxruntime
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
TYPES = {"tensor(double)": np.float64, "tensor(string)": object}
INPUTS = {each.name: TYPES[each.type] for each in session.get_inputs()}
OUTPUTS = [each.name for each in session.get_outputs()]


async def predict(request: Request) -> Response:
    rows = orjson.loads(await request.body())["instances"]
    feeds = {
        name: np.array([row[name] for row in rows], kind).reshape(-1, 1)
        for name, kind in INPUTS.items()
    }
    columns = (each.tolist() for each in session.run(OUTPUTS, feeds))
    predictions = [dict(zip(OUTPUTS, row, strict=True)) for row in zip(*columns, strict=True)]
    return Response(orjson.dumps({"predictions": predictions}), media_type="application/json")


app = FastAPI()
app.add_api_route("/v1/models/model:predict", predict, methods=["POST"])
listener = socket.create_server(("127.0.0.1", 0))
print(json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}), flush=True)
config = uvicorn.Config(app, loop="uvloop", http="httptools", log_level="error", access_log=False)
uvicorn.Server(config).run([listener])
