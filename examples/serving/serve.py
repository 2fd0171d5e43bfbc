"""Trains an RBM, serves it over HTTP with MLServer, and compares the answers with the model's own.

python -m venv .venv-serving
.venv-serving/bin/pip install -r examples/serving/requirements.txt
python examples/serving/serve.py .venv-serving/bin/mlserver
"""

import argparse
import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import keras_rbm as kr

HOST = "127.0.0.1"
SECONDS_TO_START = 180


def send(port: int, method: str, path: str, body: str | None = None) -> tuple[int, str]:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=120)) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request(method, f"/v2/models/rbm/{path}", body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def request(output: str, **inputs: Any) -> str:
    """A body in the Open Inference Protocol. JSON has no NaN, so a missing value is null."""
    encoded = [
        {
            "name": name,
            "shape": np.shape(value) or [1],
            "datatype": "FP32" if np.ndim(value) else "INT32",
            "data": [None if np.isnan(each) else each for each in np.ravel(value).tolist()],
        }
        for name, value in inputs.items()
    ]
    return json.dumps({"inputs": encoded, "outputs": [{"name": output}]})


@contextlib.contextmanager
def server(mlserver: str, folder: Path) -> Iterator[int]:
    """Runs MLServer on free ports of the loopback address, and yields the one for HTTP."""
    with socket.create_server((HOST, 0)) as first, socket.create_server((HOST, 0)) as second:
        port, grpc_port = first.getsockname()[1], second.getsockname()[1]
    ports = {"MLSERVER_HTTP_PORT": str(port), "MLSERVER_GRPC_PORT": str(grpc_port)}
    log, deadline = folder / "log.txt", time.monotonic() + SECONDS_TO_START
    with log.open("w") as file:
        process = subprocess.Popen(
            [mlserver, "start", "."], cwd=folder, env=os.environ | ports, stdout=file, stderr=file
        )
    try:
        while not is_ready(port):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"MLServer did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield port
    finally:
        process.terminate()
        process.wait()


def is_ready(port: int) -> bool:
    with contextlib.suppress(ConnectionError):
        return send(port, "GET", "ready")[0] == 200
    return False


def compare(port: int, rbm: kr.RBM, x: np.ndarray) -> None:
    holes, run = np.where(np.arange(8) < 4, x, np.nan), {"steps": 20, "seed": 1}
    for output, inputs, expected in [
        ("features", {"x": x}, rbm.predict(x)),
        ("features", {"x": x[:1]}, rbm.predict(x[:1])),
        ("reconstruction", {"x": x}, rbm.reconstruct(x)),
        ("free_energies", {"x": x}, rbm.free_energy(x)),
        ("imputed", {"x": holes, **run}, rbm.impute(holes, **run)),
        ("samples", {"start": x, **run}, rbm.sample(start=x, **run)),
    ]:
        status, text = send(port, "POST", "infer", request(output, **inputs))
        if status != 200:
            sys.exit(f"The request for {output} failed: {text}")
        (answer,) = json.loads(text)["outputs"]
        served = np.reshape(answer["data"], answer["shape"])
        np.testing.assert_allclose(served, expected, atol=1e-4, err_msg=output)
        print(f"{output} {served.shape}: differs by at most {abs(served - expected).max():.1e}")


def misuse(port: int, x: np.ndarray) -> None:
    for fault, body in {
        "Not JSON": "{",
        "Rows of the wrong shape": request("features", x=x[:, :4]),
        "An input left out": request("samples", start=x),
        "An unknown output": request("labels", x=x),
        "Too many steps": request("samples", start=x, steps=10**9, seed=0),
        "A fraction of a step": request("samples", start=x, steps=1.5, seed=0),
        "NaN that the model cannot take": request("features", x=x * np.nan),
    }.items():
        status, text = send(port, "POST", "infer", body)
        print(f"{fault}: HTTP {status} {text[:150]}")
        if not 400 <= status < 500:
            sys.exit("That request should have been refused.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mlserver", help="the program, in an environment of its own")
    if not (mlserver := shutil.which(parser.parse_args().mlserver)):
        sys.exit(f"That program was not found. Install it first.\n\n{__doc__}")
    x = (load_digits().images >= 8).astype("float32")
    rbm = kr.RBM(32, seed=0)
    rbm.compile()
    rbm.fit(x[20:], epochs=30, verbose=0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in ("runtime.py", "settings.json", "model-settings.json"):
            shutil.copy(Path(__file__).with_name(file), folder)
        rbm.export(folder / "rbm" / "1", verbose=False)
        with server(os.path.abspath(mlserver), folder) as port:
            misuse(port, x[:20])
            compare(port, rbm, x[:20])
    print("After the malformed requests, the served answers equal the model's own.")


if __name__ == "__main__":
    main()
