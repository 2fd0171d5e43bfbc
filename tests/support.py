"""Shorthands that several test files use."""

import os
import subprocess
import sys
import textwrap

import keras
import numpy as np
from keras import ops

import keras_rbm as kr
from keras_rbm.core.machine import Machine
from keras_rbm.couplings.dense import Dense
from keras_rbm.layers import learning
from tests.conftest import QUICK_EMITTERS

SAMPLERS = ["cd", "pcd", "fpcd", "pt"]


def tensor(value):
    return ops.convert_to_tensor(np.asarray(value, "float32"))


def array(value):
    return np.array(ops.convert_to_numpy(value))


def machine_of(oracle, base_seed=1):
    """The oracle's machine, with an arbitrary base, since no result may depend on it."""
    rng = np.random.default_rng(base_seed)
    return Machine(
        tuple(kr.units.Bernoulli().bind(bias=tensor(bias)) for bias in oracle.biases),
        tuple(
            Dense().between(*kernel.shape).bind(kernel=tensor(kernel)) for kernel in oracle.kernels
        ),
        tuple(tensor(rng.normal(size=size)) for size in oracle.sizes),
    )


def step_kernel(model, x):
    """The kernel that the model's next step draws."""
    return array(learning.noisy_machine(model.layer.store, tensor(x))[0].couplings[0].kernel)


def rbm_of(oracle, **options):
    return kr.RBM.from_parameters(oracle.kernels[0], *oracle.biases, **{"seed": 0, **options})


def patterns(rows, width=12, seed=0):
    """Binary rows: one of three fixed prototypes, with 5% of the bits flipped."""
    prototypes = np.random.default_rng(99).random((3, width)) < 0.4
    rng = np.random.default_rng(seed)
    flips = rng.random((rows, width)) < 0.05
    return (prototypes[rng.integers(3, size=rows)] ^ flips).astype("float32")


def compiled(units=4, optimizer=None, **options):
    rbm = kr.RBM(units, **{"seed": 0, **options})
    rbm.compile(optimizer)
    return rbm


def trained(x, units=4, **fit_options):
    rbm = compiled(units)
    rbm.fit(x, verbose=0, **fit_options)
    return rbm


def whole_state(model):
    """Every weight of the model and of its optimiser."""
    return [array(variable) for variable in [*model.weights, *model.optimizer.variables]]


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a, b)


def assert_exact_step(rbm, table, x, weights=None, copies=1):
    """One step of SGD, on copies of the rows, moves an uncentered RBM by the table's gradient."""
    rbm.compile(keras.optimizers.SGD(1.0))
    repeated = None if weights is None else np.repeat(weights, copies)
    rbm.train_on_batch(x.repeat(copies, axis=0), sample_weight=repeated)
    for name, expected in table.gradient(x, weights).items():
        step = rbm.get_parameters()[name] - table.parameters[0][name]
        np.testing.assert_allclose(step, expected, atol=0.015)


def run_python(code, *arguments, without=(), **environment):
    """Runs code in a new process, in which the packages `without` cannot be imported."""
    preamble = f"import sys\nsys.modules.update(dict.fromkeys({list(without)}))\n"
    return run_command("-c", preamble + textwrap.dedent(code), *arguments, **environment)


def run_script(path, *arguments, flags=QUICK_EMITTERS, **environment):
    """Runs a file in a process of its own, where XLA optimises. Users have no `flags`."""
    environment |= {"XLA_FLAGS": flags, "JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}
    return run_command(path, *arguments, **environment)


def run_command(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=False,
        timeout=900,  # A worker whose partner has failed would wait for ever.
    )
    assert result.returncode == 0, result.stderr[-4000:]
    return result.stdout
