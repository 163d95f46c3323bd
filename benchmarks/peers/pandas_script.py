"""The script that an analyst would write: python pandas_script.py MODEL.onnx IN.csv OUT.csv"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import pandas as pd

model, source, target = sys.argv[1:]
table = pd.read_csv(source)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model, options)
features = table.to_numpy(np.float32)
chunks = np.array_split(features, len(features) // 2048 + 1)  # quicker than all rows at once
probabilities = np.concatenate([session.run(None, {"features": chunk})[0] for chunk in chunks])
classes = np.array(["no_diabetes", "prediabetes", "diabetes"])
answers = pd.DataFrame(probabilities, columns=classes)
answers.insert(0, "label", classes[probabilities.argmax(axis=1)])
answers.to_csv(target, index=False)
