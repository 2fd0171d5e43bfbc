"""A DBN and a DBM on the bundled digits: bounds on the likelihood, and fine-tuned accuracy."""

import keras
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import keras_rbm as kr

x, y = load_digits(return_X_y=True)
x, x_test, y, y_test = train_test_split(x >= 8, y, random_state=0)
keras.utils.set_random_seed(0)

for name, model in (("DBN", kr.DBN([64, 64])), ("DBM", kr.DBM([64, 64]))):
    model.compile()
    model.fit(x, epochs=100, verbose=0)
    classifier = model.to_classifier(10, dropout=0.1)
    kr.fine_tuning.fine_tune(classifier, x, y, epochs=40, verbose=0)
    accuracy = np.mean(classifier.predict(x_test, verbose=0).argmax(axis=1) == y_test)
    print(f"{name}: {model.log_likelihood(x_test, steps=2000)}, held-out accuracy {accuracy:.1%}")
