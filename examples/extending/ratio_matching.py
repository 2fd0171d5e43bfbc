"""A `train_step` of your own: ratio matching (Hyvärinen 2007), which needs no chains."""

import importlib

import keras
from keras import ops

import keras_rbm as kr

engine = importlib.import_module(keras.config.backend())  # tensorflow or jax


@keras.saving.register_keras_serializable(package="examples")
class RatioMatchingRBM(kr.RBM):
    def objective(self, x, y, sample_weight):
        """The mean over the rows of Σᵢ p(bit i is the other way | the other bits)²."""
        energy, width = self.machine().free_energy, x.shape[1]
        flipped = ops.reshape(ops.abs(x[:, None] - ops.eye(width)), (-1, width))
        wrong = ops.sigmoid(energy(x)[:, None] - ops.reshape(energy(flipped), (-1, width)))
        return ops.average(ops.sum(wrong**2, axis=1), weights=sample_weight)

    def train_step(self, *arguments):
        if keras.config.backend() == "tensorflow":
            with engine.GradientTape() as tape:
                loss = self.objective(*arguments[0])
            self.optimizer.apply(tape.gradient(loss, self.trainable_variables))
            return {"loss": loss}
        (trainable, others, slots, metrics), data = arguments

        def pure(values):
            variables = self.trainable_variables + self.non_trainable_variables
            with keras.StatelessScope(zip(variables, values + others, strict=True)):
                return self.objective(*data)

        loss, gradients = engine.value_and_grad(pure)(trainable)
        trainable, slots = self.optimizer.stateless_apply(slots, gradients, trainable)
        return {"loss": loss}, (trainable, others, slots, metrics)


if __name__ == "__main__":
    x, rbm = [[0, 0, 0, 1], [0, 0, 1, 1], [1, 1, 0, 0]] * 300, RatioMatchingRBM(4, seed=0)
    rbm.compile(keras.optimizers.Adam(0.02))
    rbm.fit(x, epochs=50, verbose=0)
    rbm.save("output/ratio_matching.keras")
    print("Log-likelihood:", kr.load_model("output/ratio_matching.keras").log_likelihood(x))
