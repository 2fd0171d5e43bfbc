"""A unit type of your own: each unit counts the successes in several trials."""

import math

import keras
from keras import ops

import keras_rbm as kr


@keras.saving.register_keras_serializable(package="examples")
class Binomial(kr.units.Units):
    """Units in {0, …, trials} with potential −bias·x − log C(trials, x)."""

    def __init__(self, trials: int) -> None:
        self.trials, self.states = trials, tuple(range(trials + 1))

    def potential(self, x):
        ways = (ops.where(x == k, math.log(math.comb(self.trials, k)), 0.0) for k in self.states)
        return -x * self.bias - sum(ways)

    def cumulant(self, field):
        return ops.softplus(field + self.bias) * self.trials

    def mean(self, field):
        return ops.sigmoid(field + self.bias) * self.trials

    def sample(self, field, key):
        chance = ops.sigmoid(field + self.bias)
        return sum(kr.random.bernoulli(kr.random.fold(key, i), chance) for i in range(self.trials))


if __name__ == "__main__":
    kr.testing.check_units(Binomial(3))
    x = [[0, 1, 0, 0], [3, 2, 3, 3]] * 500
    rbm = kr.RBM(2, visible=Binomial(3), sampler="pt", seed=0)
    rbm.compile()
    rbm.fit(x, epochs=400, verbose=0)
    rbm.save("output/binomial.keras")
    print("Log-likelihood:", kr.load_model("output/binomial.keras").log_likelihood(x))
