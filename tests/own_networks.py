"""Plain Keras models, as a user would write them: with batch norm, dropout and frozen layers."""

import keras
import numpy as np
from keras import layers


def classifier(shape, classes):
    base = keras.Sequential([layers.Conv2D(4, 3, padding="same"), layers.BatchNormalization()])
    base.trainable = False
    x = image = keras.Input(shape)
    x = layers.Conv2D(8, 3, strides=2, padding="same")(base(x))
    x = layers.ReLU()(layers.BatchNormalization()(x))
    x = layers.Dropout(0.2)(layers.Flatten()(x))
    return keras.Model(image, layers.Dense(classes)(x))


def generator(shape, classes, latent):
    z, y = keras.Input((latent,)), keras.Input((classes,))
    x = layers.BatchNormalization()(layers.Dense(16)(layers.Concatenate()([z, y])))
    x = layers.Dense(16, "relu", trainable=False)(layers.Dropout(0.1)(x))
    return keras.Model([z, y], layers.Reshape(shape)(layers.Dense(int(np.prod(shape)), "tanh")(x)))


def trunk():
    first = layers.SpectralNormalization(layers.Conv2D(4, 3, strides=2, padding="same"))
    rest = layers.BatchNormalization(), layers.LeakyReLU(), layers.Dropout(0.1), layers.Flatten()
    return keras.Sequential([first, *rest, layers.Dense(6)])


ALL = {"classifier": classifier, "generator": generator, "trunk": trunk}
