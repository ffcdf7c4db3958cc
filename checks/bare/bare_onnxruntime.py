import os

import numpy as np
import onnxruntime as ort
from loop import BATCH, JOB, SIDE, loop

options = ort.SessionOptions()
options.intra_op_num_threads = JOB["threads"]
session = ort.InferenceSession(f"{os.environ['WORKER_CONVERTED']}/model.onnx", options)
images = {"images": np.random.default_rng(0).standard_normal((BATCH, 3, SIDE, SIDE), np.float32)}
loop(lambda: session.run(None, images))
