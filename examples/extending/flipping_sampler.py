"""A sampler of your own: persistent chains that also try to flip all their bits at once."""

import keras
import numpy as np
from keras import ops

import keras_rbm as kr


@keras.saving.register_keras_serializable(package="examples")
class FlippingPCD(kr.samplers.Sampler):
    """A Gibbs sweep, then a Metropolis move from v to 1 − v, which joins opposite clusters."""

    log_names = ("flip_rate",)

    def __init__(self, chains: int = 100) -> None:
        self.chains = chains

    def initial_state(self, machine):
        return {"visible": np.zeros((self.chains, machine.sizes[0]))}

    def step(self, machine, state, positive, key):
        v = machine.gibbs(state["visible"], kr.random.fold(key, 0))[0]
        gain = machine.free_energy(v) - machine.free_energy(1 - v)
        flips = kr.random.bernoulli(kr.random.fold(key, 1), ops.exp(ops.minimum(gain, 0.0)))
        v = ops.abs(v - flips[:, None])
        return (v, None), {"visible": v}, {"flip_rate": ops.mean(flips)}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = (rng.random((2000, 1)) < 0.3) ^ (rng.random((2000, 16)) < 0.02)
    rbm = kr.RBM(4, sampler=FlippingPCD(), seed=0)
    rbm.compile()
    rbm.fit(x, epochs=100, verbose=0)
    rbm.save("output/flipping.keras")
    print("Log-likelihood:", kr.load_model("output/flipping.keras").log_likelihood(x))
