"""Engines for the tests of child processes. The child imports this file, so it stays light."""

import os
import signal
import sys

import numpy as np

from onnxport._runtimes import mnn, openvino


class Unruly:
    """Prints, and then does what the first element of its input says."""

    def __init__(self, job):
        os.write(1, b"loading\n")

    def run(self, inputs):
        os.write(2, b"about to act\n")
        action = inputs["x"].flat[0]
        if action == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        if action == 2:
            os._exit(3)
        if action == 3:
            raise ValueError("no such thing")
        return [inputs["x"]]


class MnnModules(mnn.Converted):
    def run(self, inputs):
        super().run(inputs)
        return [np.array(list(sys.modules))]


class OpenVinoModules(openvino.Compiled):
    def run(self, inputs):
        super().run(inputs)
        return [np.array(list(sys.modules))]
