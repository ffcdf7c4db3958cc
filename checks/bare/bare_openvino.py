import os
import time

import numpy as np
import openvino as ov
from loop import BATCH, JOB, SETTINGS, SIDE, loop, serve

config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": JOB["threads"]}
config |= SETTINGS.get("properties", {})
if SETTINGS.get("stream_per_thread"):
    config["NUM_STREAMS"] = str(JOB["threads"])
model = ov.Core().compile_model(f"{os.environ['WORKER_CONVERTED']}/model.xml", "CPU", config)
images = np.random.default_rng(0).standard_normal((BATCH, 3, SIDE, SIDE), np.float32)


def times(passes: int) -> list[float]:
    start = time.perf_counter()
    for _ in range(passes):
        queue.start_async()
    queue.wait_all()
    return [(time.perf_counter() - start) / max(1, passes)]


if SETTINGS.get("queue"):
    queue = ov.AsyncInferQueue(model)
    for request in queue:
        request.infer(images)
    serve(times, in_flight=len(queue))
else:
    request = model.create_infer_request()
    request.set_input_tensor(ov.Tensor(images))
    loop(request.infer)
